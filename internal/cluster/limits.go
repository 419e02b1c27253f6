package cluster

import "time"

// defaultMaxDrift is how far a clock may be from the others, unless set.
const defaultMaxDrift = 2 * time.Second

const (
	// beatInterval is the time between surveys, and so between reports.
	beatInterval = 3 * time.Second

	// lateReport is when a node reports without having seen a pulse.
	lateReport = 5 * time.Second

	// A node is live until it is liveBeats behind, and its report is removed
	// when it is removeBeats behind. Beats stop while the store is down, so an
	// outage kills nobody.
	liveBeats   = 3
	removeBeats = 20

	// The board is polled every pollPerNode for each node, within these bounds,
	// which holds a cluster of up to 1,024 to about 1,000 reads a second.
	minPoll     = 100 * time.Millisecond
	maxPoll     = time.Second
	pollPerNode = time.Millisecond

	// Changes come in runs, so for hurryFor after one a small cluster polls
	// every hurriedPoll.
	hurriedPoll = 10 * time.Millisecond
	hurryFor    = time.Second

	// smallCluster is the most nodes that may all be asked to hurry, or to
	// report out of turn for a newcomer.
	smallCluster = 16

	// answerWait is how long a newcomer waits for a small cluster's clocks.
	answerWait = time.Second

	// ackWait is how long a broadcast waits, beyond one poll, for a live node.
	ackWait = 3 * time.Second

	// storeTimeout bounds one step's calls to the store, and retryInterval
	// follows a step that failed.
	storeTimeout  = 2 * time.Second
	retryInterval = 250 * time.Millisecond

	// surveyTimeout bounds a survey, which lists every node.
	surveyTimeout = 5 * time.Second

	// maxRemovals bounds the reports that one survey removes.
	maxRemovals = 64

	// The board keeps a change for keepBeats, and has room for so many changes
	// and bytes of subjects. A node that misses one reloads everything.
	keepBeats       = 2
	maxChanges      = 128
	maxSubjectBytes = 16 << 10

	// maxSubjects is the most subjects in a change, or waiting for the handler,
	// before they become "everything". A batch of seqwire.advance has 256.
	maxSubjects = 384

	// maxSample is how many nodes' clocks the board carries.
	maxSample = 16

	// maxSightings is how many of the latest pulses a node remembers seeing.
	maxSightings = 64

	// maxBlur is the widest span of a sighting that says anything about a clock.
	maxBlur = 2 * time.Second

	// judgeInterval is how soon a step of this node's own clock is noticed.
	judgeInterval = 100 * time.Millisecond

	// An NTP server is asked every ntpInterval, the least that public servers
	// allow, or every beatInterval if it has a private address. It may ask for up
	// to maxNTPInterval. Its answer stands for ntpValidity, or three intervals.
	ntpInterval    = 64 * time.Second
	maxNTPInterval = 1024 * time.Second
	ntpValidity    = 5 * time.Minute
	ntpTimeout     = time.Second
)

func pollInterval(nodes int) time.Duration {
	return min(max(time.Duration(nodes)*pollPerNode, minPoll), maxPoll)
}
