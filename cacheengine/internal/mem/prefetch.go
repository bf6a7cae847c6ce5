//go:build amd64 || arm64

package mem

// Prefetch starts loading the cache line at p, and does not wait for it.
//
//go:noescape
func Prefetch(p *byte)
