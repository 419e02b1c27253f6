//go:build !amd64 || purego

package kind

func expandKey([]byte) *roundKeys { return nil }

func roundAESNI(*roundKeys, *aesBlock, *uint64, *uint64, int, uint64) {
	panic("kind: round keys without the assembly to use them")
}
