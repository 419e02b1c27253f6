package bolt

import "golang.org/x/sys/unix"

// releasePages cannot lose a write, since the map is only ever read.
func releasePages(address uintptr, bytes int64) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, uintptr(bytes), unix.MADV_DONTNEED) // a failure leaves them mapped
}
