package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repository = "../.."

// page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	path, prose string
	blocks      []block
}

type block struct {
	// kind is what follows the opening fence, such as "sh run".
	place, kind, text string
}

func (p page) name() string { return strings.TrimPrefix(p.path, repository+"/") }

func allPages(t *testing.T) (pages []page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md", "hosttest/*.md", "bench/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(repository, pattern)) // the patterns are valid
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	if len(pages) == 0 {
		t.Fatal("no pages were found")
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path}
	var open *block
	for i, line := range strings.Split(string(text), "\n") {
		switch kind, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence && open == nil:
			open = &block{place: fmt.Sprintf("%s:%d", p.name(), i+1), kind: kind}
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += line + "\n"
		default:
			p.prose += line + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%s: the block is never closed", open.place)
	}
	return p
}

func (p page) blocksOf(kind string) (blocks []block) {
	for _, b := range p.blocks {
		if b.kind == kind {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// shell returns the page's inline code and its lines of shell, each with its place.
func (p page) shell() (lines []block) {
	for _, code := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(p.prose, -1) {
		lines = append(lines, block{place: p.name(), text: strings.ReplaceAll(code[1], "\n", " ")})
	}
	for _, b := range p.blocks {
		language, _, _ := strings.Cut(b.kind, " ")
		for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", " ")) {
			typed, prompted := strings.CutPrefix(line, "$ ")
			if language == "sh" || language == "bash" || language == "console" && prompted {
				lines = append(lines, block{place: b.place, text: typed})
			}
		}
	}
	return lines
}
