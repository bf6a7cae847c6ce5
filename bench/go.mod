module headroom/bench

go 1.26.0

require headroom v0.0.0

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/coocood/freecache v1.2.7 // indirect
	github.com/dgraph-io/ristretto/v2 v2.4.2 // indirect
	github.com/dustin/go-humanize v1.0.1 // indirect
	github.com/maypok86/otter/v2 v2.4.0 // indirect
	github.com/prometheus/procfs v0.23.0 // indirect
	github.com/ulikunitz/xz v0.5.18 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace headroom => ../
