package bolt

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/seqwire/seqwire/store"
)

// bbolt checksums only its meta pages. So each record carries a checksum,
// which finds a changed record, and one summary adds them all up, which finds
// a record that has vanished or gone back to an earlier state.
var (
	recordsBucket = []byte("records")
	summaryBucket = []byte("summary")
	summaryKey    = []byte("summary")
)

const fileFormat = 1

// A stored record is {"crc":"0123abcd","version":7,"value":VALUE}. The checksum
// covers the key and everything after the checksum's own digits.
const (
	crcField     = `{"crc":"`
	crcEnd       = len(crcField) + 8
	versionField = `","version":`
	valueField   = `,"value":`
)

type envelope struct {
	sum     uint32
	version store.Version
	value   []byte // aliases the stored bytes
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

func seal(key, value []byte, version store.Version) (stored []byte, sum uint32) {
	body := fmt.Appendf(nil, "%s%d%s%s}", versionField, version, valueField, value)
	sum = checksum(key, body)
	return fmt.Appendf(nil, "%s%08x%s", crcField, sum, body), sum
}

func unseal(key, stored []byte) (envelope, error) {
	if len(stored) > crcEnd {
		sum := checksum(key, stored[crcEnd:])
		var prefix [crcEnd + len(versionField)]byte // a start checks every record, so this allocates nothing
		digest := hex.AppendEncode(append(prefix[:0], crcField...), binary.BigEndian.AppendUint32(make([]byte, 0, 4), sum))
		rest, intact := bytes.CutPrefix(stored, append(digest, versionField...))
		digits, rest, _ := bytes.Cut(rest, []byte(valueField))
		value, closed := bytes.CutSuffix(rest, []byte("}"))
		version, err := strconv.ParseInt(string(digits), 10, 64)
		if intact && closed && err == nil {
			return envelope{sum, store.Version(version), value}, nil
		}
	}
	return envelope{}, fmt.Errorf("record %.100q fails its checksum", key)
}

type summary struct {
	Format  int    `json:"format"`
	Records int64  `json:"records"`
	Sum     uint32 `json:"sum"`
}

func (s *summary) add(sum uint32)    { s.Records++; s.Sum += sum }
func (s *summary) remove(sum uint32) { s.Records--; s.Sum -= sum }

func (s summary) encode() []byte {
	value, _ := json.Marshal(s) // integers always marshal
	stored, _ := seal(summaryKey, value, 1)
	return stored
}

var errNewerFormat = errors.New("was written by a newer seqwire")

func parseSummary(stored []byte) (s summary, err error) {
	env, err := unseal(summaryKey, stored)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(env.value, &s); err != nil {
		return s, fmt.Errorf("its summary is unreadable: %w", err)
	}
	if s.Format > fileFormat {
		return s, fmt.Errorf("%w (format %d; this one reads up to %d)", errNewerFormat, s.Format, fileFormat)
	}
	return s, nil
}
