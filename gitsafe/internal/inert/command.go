package inert

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

var (
	// runner matches programs that find their code, or the settings that name it, in the current directory.
	runner = lazyPattern(`^(npx|npm|pnpm|pnpx|yarn|bun|bunx|deno|make|just|task|rake|bundle|cargo|go|mvn|gradle|` +
		`uv|poetry|pipenv|pdm|hatch|tox|nox|mise|direnv|nix|nix-shell|composer|dotnet|pre-commit|lefthook)$`)
	// interpreter matches programs that run the file or module that their arguments name.
	interpreter = lazyPattern(`^(\.|source|(a|ba|da|fi|k|z)?sh|pwsh|(python|perl|ruby|php|lua)[0-9.]*|node|java|awk)$`)
	scriptName  = lazyPattern(`\.(sh|bash|py|pl|rb|js|mjs|cjs|ts|php|lua|vim|el|jar|awk|sed)$`)
	// fromHere matches the usual ways to spell the worktree's path.
	fromHere = lazyPattern(`\bPWD\b|\bpwd\b|--show-toplevel|GIT_WORK_TREE|/proc/self/cwd`)
)

// lazyPattern compiles on first use, since every sandbox starts this program anew.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// MayRunProjectFiles reports whether a shell command, as far as its text shows,
// can run a file from the directory that it is started in. In doubt it says yes.
func MayRunProjectFiles(command string) bool {
	if fromHere().MatchString(command) {
		return true
	}
	// Quotes do not end a word: "$HOME"/bin/pager is one.
	unquoted := strings.NewReplacer(`"`, "", "'", "").Replace(command)
	words := strings.FieldsFunc(unquoted, func(r rune) bool { return strings.ContainsRune(" \t\n;|&()<>=!`", r) })
	for i, word := range words {
		program := path.Base(word)
		hasFixedScript := i+1 < len(words) && isFixed(words[i+1])
		isScriptArgument := i > 0 && scriptName().MatchString(word) // the first word is looked up on PATH
		isRelativePath := !isFixed(word) && (strings.Contains(word, "/") || isScriptArgument)
		runsWhatIsHere := runner().MatchString(program) || (interpreter().MatchString(program) && !hasFixedScript)
		if isRelativePath || runsWhatIsHere {
			return true
		}
	}
	return false
}

// isFixed reports whether a word is a path that is the same from every directory.
func isFixed(word string) bool {
	for _, prefix := range []string{"/", "~", "$HOME/", "${HOME}/"} {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	return false
}
