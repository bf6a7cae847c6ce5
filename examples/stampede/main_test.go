package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestProtectionTurnsAThousandQueriesIntoOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const want = `get, query, set             queries: 1000   longest wait: 2s
single flight               queries:    1   longest wait: 20ms
and stale-while-revalidate  queries:    1   longest wait: 0s
`
		var out strings.Builder
		if err := run(&out, 1000); err != nil || out.String() != want {
			t.Errorf("%v\n%s", err, &out)
		}
	})
}
