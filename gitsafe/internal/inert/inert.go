// Package inert writes git configuration that overrides the user's, so that
// their git runs nothing of a task's in the task's directory.
//
// git has no way to switch off all hooks in configuration or all drivers, nor
// to unset a key. So each is found by its name and given a harmless value.
package inert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// hookEvents are the hooks of githooks(5).
const hookEvents = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
	prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive
	update proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc
	post-rewrite sendemail-validate fsmonitor-watchman p4-changelist p4-prepare-changelist
	p4-post-changelist p4-pre-submit post-index-change`

// These stand in for drivers. git appends its arguments to the first two.
const (
	plainDiff  = `f() { test $# -lt 7 || diff -u -L "a/$1" -L "b/${8:-$1}" -- "$2" "$5" || test $? = 1; }; f`
	plainText  = `f() { if test ! -s "$1" || grep -qI "" <"$1"; then cat <"$1"; else cksum <"$1"; fi; }; f`
	plainMerge = `git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B || exit 1`
)

const defaultPager = "${PAGER:-less}"

// Overrides holds the values that are to outrank the user's, by key.
type Overrides map[string]string

// New returns the overrides that hold whatever the user's configuration is.
func New() Overrides {
	// A task's .gitmodules says what to clone, and a new clone has none of these overrides.
	o := Overrides{"submodule.recurse": "false", "fetch.recursesubmodules": "false", "push.recursesubmodules": "no"}
	// A snapshot would commit the copies, with their conflict markers, that git mergetool makes beside a file.
	o["mergetool.keepbackup"] = "false"
	o["mergetool.writetotemp"] = "true"
	for event := range strings.FieldsSeq(hookEvents) {
		o["hook."+event+".enabled"] = "false"
	}
	return o
}

// Cover adds what is needed for one assignment of the user's.
func (o Overrides) Cover(key, value string) {
	section, name, variable := splitKey(key)
	prefix := strings.TrimSuffix(key, variable)
	kind := key
	if name != nil {
		kind = section + ".*." + variable
	}

	// A task's attributes choose drivers and its files are their input, so all of
	// them go. So do hooks, whose very purpose is to run the project's code.
	switch kind {
	case "hook.*.command", "hook.*.event":
		o[prefix+"enabled"] = "false"
	case "filter.*.clean", "filter.*.smudge", "filter.*.process":
		if *name != "lfs" {
			o[key] = ""
			o[prefix+"required"] = "false"
		}
	case "diff.*.command":
		o[key] = plainDiff
		o[prefix+"trustexitcode"] = "false"
	case "diff.*.textconv":
		o[key] = plainText
		o[prefix+"cachetextconv"] = "false"
	case "merge.*.driver":
		if value != "true" && value != "false" {
			o[key] = plainMerge
		}
	case "submodule.*.update":
		if strings.HasPrefix(value, "!") {
			o[key] = "checkout"
		}
	}

	// The other commands are the user's choice, and stay unless they lead into the worktree.
	if fallback, isCommand := fallbackFor(key, kind); isCommand && MayRunProjectFiles(value) {
		o[key] = fallback
	}
}

// fallbackFor returns what stands in for a key that names a command: git's default, if it has one.
func fallbackFor(key, kind string) (fallback string, isCommand bool) {
	switch key {
	case "filter.lfs.clean":
		return "git-lfs clean -- %f", true
	case "filter.lfs.smudge":
		return "git-lfs smudge -- %f", true
	case "filter.lfs.process":
		return "git-lfs filter-process", true
	case "gpg.x509.program":
		return "gpgsm", true
	case "gpg.ssh.program":
		return "ssh-keygen", true
	}
	switch strings.Replace(kind, "sendemail.*.", "sendemail.", 1) { // an identity has the same keys
	case "core.pager":
		return defaultPager, true
	case "core.editor", "sequence.editor":
		return "${VISUAL:-${EDITOR:-vi}}", true
	case "core.sshcommand":
		return "ssh", true
	case "diff.external":
		return plainDiff, true
	case "interactive.difffilter":
		return "cat", true
	case "gpg.program", "gpg.*.program":
		return "gpg", true
	case "gpg.*.defaultkeycommand":
		return "ssh-add -L", true
	case "core.askpass", "credential.helper", "credential.*.helper":
		return "", true
	case "core.alternaterefscommand", "trailer.*.cmd", "trailer.*.command":
		return "true", true
	case "difftool.*.cmd", "difftool.*.path", "mergetool.*.cmd", "mergetool.*.path", "guitool.*.cmd",
		"browser.*.cmd", "browser.*.path", "man.*.cmd", "man.*.path", "tar.*.command", "imap.tunnel", "instaweb.httpd",
		"sendemail.tocmd", "sendemail.cccmd", "sendemail.headercmd", "sendemail.sendmailcmd",
		"lfs.*.clean", "lfs.*.smudge", "lfs.*.path":
		return "false", true
	case "lfs.*.args":
		return "", true
	}
	return defaultPager, strings.HasPrefix(key, "pager.") // after a plain true, git would keep the earlier command
}

// splitKey returns a nil name for a key that has no subsection.
func splitKey(key string) (section string, name *string, variable string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	if dot < 0 {
		return section, nil, rest
	}
	return section, new(rest[:dot]), rest[dot+1:]
}

// Text returns the overrides as a configuration file.
func (o Overrides) Text() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(o)) {
		section, name, variable := splitKey(key)
		if name != nil {
			section += " " + config.Quote(*name)
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", section, variable, config.Quote(o[key]))
	}
	return text.String()
}
