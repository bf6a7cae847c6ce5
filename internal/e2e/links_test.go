package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	links := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	for _, p := range allPages(t) {
		for _, link := range links.FindAllStringSubmatch(regexp.MustCompile("`[^`]+`").ReplaceAllString(p.prose, ""), -1) {
			target := filepath.Join(filepath.Dir(p.path), cmp.Or(link[1], filepath.Base(p.path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.name(), err)
			} else if link[2] != "" && !readPage(t, target).hasHeading(link[2]) {
				t.Errorf("%s: %s has no heading #%s", p.name(), link[1], link[2])
			}
		}
	}
}

// hasHeading reports whether a link may end in #anchor.
func (p page) hasHeading(anchor string) bool {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
