package leftout

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// symptoms has the output by which the lack of a variable shows, although it does not name it.
var symptoms = map[string]string{
	"LD_LIBRARY_PATH": `error while loading shared libraries|cannot open shared object`,
	"LIBRARY_PATH":    `cannot find -l`,
	"CPATH":           `\.h(pp)?: No such file`,
	"PKG_CONFIG_PATH": `pkg-config`,
	"PYTHONPATH":      `No module named`,
	"NODE_PATH":       `Cannot find module`,
	"NODE_OPTIONS":    `heap out of memory|ERR_OSSL`,
	"RUBYLIB":         `cannot load such file`,
	"PERL5LIB":        `Can't locate \S+ in @INC`,
	"CLASSPATH":       `ClassNotFoundException|Could not find or load main class`,
	"GOFLAGS":         `build constraints exclude`,
	"DISPLAY":         `(?i)(open|connect to) display`,
}

// setInEverySandbox have a value there without a grant, or mean nothing to a test.
var setInEverySandbox = []string{
	"HOME", "PATH", "PWD", "OLDPWD", "TMPDIR", "TERM", "SHELL", "SHLVL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NO_COLOR",
}

func (f Failure) variableNotes() []string {
	named := map[string]bool{}
	for _, name := range regexp.MustCompile(`\b[A-Z][A-Z0-9_]+\b`).FindAllString(f.script()+"\n"+f.Output, -1) {
		named[name] = true
	}
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(f.UserEnv)) {
		isOwn := slices.Contains(setInEverySandbox, name) || strings.HasPrefix(name, "TASKR_")
		if isOwn || f.UserEnv[name] == "" || f.HasVariable(name) {
			continue
		}
		showsSymptom := symptoms[name] != "" && regexp.MustCompile(symptoms[name]).MatchString(f.Output)
		if named[name] || showsSymptom {
			notes = append(notes, name+" is set for you but not in the sandbox; if it is needed: taskr allow --env "+name)
		}
	}
	return notes
}

// programNotes names the programs that the user finds in a directory that the sandbox's PATH lacks.
func (f Failure) programNotes(complaints string) []string {
	inCommand := words(f.script())
	var notes []string
	for _, name := range slices.Concat(inCommand, words(complaints)) {
		dir := f.usersDirOf(name)
		if dir == "" {
			continue
		}
		inCheckout := within(f.Checkout, dir)
		// The sandbox may have another program of the name, as with the python of an active virtual environment.
		isLost := !f.FindsProgram(name) || (inCheckout && slices.Contains(inCommand, name))
		switch {
		case isLost && inCheckout:
			notes = append(notes, "your "+name+" is in "+dir+", and the sandbox's PATH has no directory of your checkout; install it in [setup]")
		case isLost:
			notes = append(notes, "your "+name+" is in "+dir+", which the sandbox's PATH lacks, since it may hold your credentials or taskr's state; move it to a directory of its own")
		}
	}
	return notes
}

// usersDirOf returns the first directory on the user's PATH that has a program, or "".
func (f Failure) usersDirOf(name string) string {
	if strings.Contains(name, "/") {
		return ""
	}
	for _, dir := range filepath.SplitList(f.UserEnv["PATH"]) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(f.Checkout, f.Dir, dir)
		}
		info, err := os.Stat(filepath.Join(dir, name))
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return filepath.Clean(dir)
		}
	}
	return ""
}
