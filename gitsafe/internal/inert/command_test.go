package inert

import "testing"

func TestMayRunProjectFiles(t *testing.T) {
	for command, want := range map[string]bool{
		"less -FRX":                                  false,
		"diff-so-fancy | less --tabs=4":              false,
		`"$HOME"/bin/pager.sh`:                       false,
		"python3 ~/bin/edit.py":                      false,
		"ssh -i ~/.ssh/work -o IdentitiesOnly=yes":   false,
		"!/usr/bin/gh auth git-credential":           false,
		`code --wait --diff "$LOCAL" "$REMOTE"`:      false,
		"git-lfs filter-process --skip":              false,
		"helper.sh":                                  false,
		"./pager":                                    true,
		"less | tools/color":                         true,
		"sh lint":                                    true,
		"/usr/bin/python3 -m tool":                   true,
		"!npx helper":                                true,
		"vim -S session.vim":                         true,
		`"$(git rev-parse --show-toplevel)"/bin/run`: true,
	} {
		if got := MayRunProjectFiles(command); got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}
