package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

const docsDir = moduleRoot + "/docs"

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(filepath.Join(docsDir, "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatal("no page of the manual was found:", err)
	}
	return pages
}

func readPage(t testing.TB, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each page is followed from top to bottom. Its sh blocks must succeed. A toml
// block that begins with "# NAME" is written to that file, and any other must
// be valid settings by itself.
func TestManual(t *testing.T) {
	codeBlock := regexp.MustCompile("(?s)```(sh|toml)\n(.*?)```")
	programs := map[string][]string{
		"fleets.md":   {"parallel"},
		"services.md": {"redis-server"},
	}
	for _, page := range manualPages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			gittest.Need(t, programs[filepath.Base(page)]...)
			r := newReader(t)
			for _, block := range codeBlock.FindAllStringSubmatch(readPage(t, page), -1) {
				language, code := block[1], block[2]
				firstLine, _, _ := strings.Cut(code, "\n")
				file, isFile := strings.CutPrefix(firstLine, "# ")
				switch {
				case language == "sh":
					r.Sh(code)
				case isFile && strings.HasPrefix(file, "~/"):
					r.Write("../home"+file[1:], code)
					r.Sh("taskr trust")
				case isFile:
					r.Write(file, code)
				default:
					r.Write("../fragment/taskr.toml", code)
					r.Sh("cd ../fragment; git init -q; ACME_TOKEN=token taskr trust")
				}
			}
		})
	}
}

// newReader makes a user with the manual's example project, a remote for it, and a script for an agent.
func newReader(t *testing.T) *gittest.Repo {
	r := newRepo(t, "full")
	example, err := filepath.Abs(filepath.Join(docsDir, "example"))
	r.Must(err)
	r.Write("../home/.config/taskr/config.toml", "agent = 'script'\n[agents.script]\nrun = 'cat >>README'\n")
	r.Sh(`
		cp "$1"/* .
		git add -A
		git commit -qm first
		git clone -q --bare . ../hub.git
		git remote add origin "$HOME/../hub.git"
		git fetch -q`, example)
	return r
}

func TestLinksInTheManual(t *testing.T) {
	localLink := regexp.MustCompile(`\]\(([^:)#]+)#?([^:)]*)\)`) // ](FILE#ANCHOR), with no scheme
	asAnchors := strings.NewReplacer(" ", "-", "`", "")
	for _, page := range append(manualPages(t), filepath.Join(moduleRoot, "README.md")) {
		for _, link := range localLink.FindAllStringSubmatch(readPage(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			anchor := link[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %s leads nowhere: %v", page, link[0], err)
				continue
			}
			if anchor == "" {
				continue
			}
			headings := asAnchors.Replace(strings.ToLower(readPage(t, target)))
			if !strings.Contains(headings, "#-"+anchor+"\n") {
				t.Errorf("%s: %s names no heading", page, link[0])
			}
		}
	}
}

func TestDemo(t *testing.T) {
	needIsolation(t, "full")
	output, err := exec.Command("sh", filepath.Join(docsDir, "demo.sh")).CombinedOutput()
	if err != nil || !strings.HasSuffix(string(output), "Welcome, Ada\n") {
		t.Fatalf("%v\n%s", err, output)
	}
}
