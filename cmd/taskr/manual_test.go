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

// Each page is followed from top to bottom, in a clone of the example, with a script for an agent.
func TestManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	example, _ := filepath.Abs("../../docs/example")
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, _ := os.ReadFile(page)
			gittest.Need(t, map[string][]string{"fleets.md": {"parallel"}, "services.md": {"redis-server"}}[filepath.Base(page)]...)
			r := newRepo(t, "full")
			r.Write("../home/.config/taskr/config.toml", "agent = 'script'\n[agents.script]\nrun = 'cat >>README'\n")
			r.Sh(`cp "$1"/* .; git add -A; git commit -qm first; git clone -q --bare . ../hub.git; git remote add origin "$HOME/../hub.git"; git fetch -q`, example)
			for _, block := range regexp.MustCompile("(?s)```(sh|toml)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
				first, _, _ := strings.Cut(block[2], "\n")
				switch name, named := strings.CutPrefix(first, "# "); {
				case block[1] == "sh":
					r.Sh(block[2])
				case named:
					r.Write(name, block[2])
				default:
					r.Sh(`git init -q ../fragment; cd ../fragment; printf %s "$1" >taskr.toml; ACME_TOKEN=token taskr trust`, block[2])
				}
			}
		})
	}
}

func TestLinksInTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^:)#]+)#?([^:)]*)\)`).FindAllStringSubmatch(string(text), -1) {
			path := filepath.Join(filepath.Dir(page), link[1])
			target, _ := os.ReadFile(path)
			headings := strings.NewReplacer(" ", "-", "`", "").Replace(strings.ToLower(string(target)))
			if _, err := os.Stat(path); err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func TestDemo(t *testing.T) {
	needIsolation(t, "full")
	if output, err := exec.Command("sh", "../../docs/demo.sh").CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "Welcome, Ada\n") {
		t.Fatalf("%v\n%s", err, output)
	}
}
