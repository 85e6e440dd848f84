package failures

import (
	"regexp"
	"strings"
)

// A format is one way in which a runner prints a failure.
type format struct {
	// marker is text in every title. Looking for it first keeps a long log quick to read.
	marker string
	// title matches the first line, unless notTitle does. end matches the first line after the last.
	title, notTitle, end *regexp.Regexp
	// detail, if set, picks the lines in between that are worth showing.
	detail *regexp.Regexp
	// cause, if set, is text in the line before which the details are only the test's own output.
	cause         string
	endsWithCause bool
}

func (f format) starts(line string) bool {
	if !strings.Contains(line, f.marker) || !f.title.MatchString(line) {
		return false
	}
	return f.notTitle == nil || !f.notTitle.MatchString(line)
}

func formats() []format {
	re := regexp.MustCompile
	return []format{
		// go test: a test, a panic, and an error of the compiler.
		{marker: "--- FAIL: ", title: re(`^\s*--- FAIL: `), end: re(`^\S|^\s*--- `), endsWithCause: true},
		{marker: "panic: ", title: re(`^panic: `), end: re(`^(FAIL|ok|exit status)\s`), detail: re(`^\t\S+_test\.go:\d+|^\t\tTest`)},
		{marker: ".go:", title: re(`^\S+\.go:\d+:\d+: `), end: re(`^\S`)},
		// pytest: of a traceback, the failing line, the error and the places.
		{marker: "_ ", title: re(`^_+ [^_ ].* _+$`), end: re(`^={3,} |^-{3,} Captured`), detail: re(`^>|^E |^\S+:\d+:`), endsWithCause: true},
		// jest
		{
			marker: "● ", title: re(`^\s+● `), notTitle: re(`● Console$`), end: re(`^\S|^ (PASS|FAIL) |^\s+● `),
			detail: re(`^\s*[^\s\d|]`),
		},
		// vitest
		{marker: " FAIL ", title: re(`^ FAIL .*( > |\[ )`), end: re(`^⎯`), detail: re(`^\s*[^\s\d|]`)},
		// cargo: a test, and an error of the compiler.
		{marker: "---- ", title: re(`^---- .* stdout ----$`), end: re(`^failures:|^note: run with|^stack backtrace:`), cause: " panicked at "},
		{marker: "error[E", title: re(`^error\[E\d+\]: `), end: re(`^[a-zA-Z]`)},
		// node --test, and others that print TAP.
		{
			marker: "not ok ", title: re(`^\s*not ok \d+`), notTitle: re(`# (TODO|SKIP)`), end: re(`^\S|^\s*(\.\.\.|stack:.*)$`),
			detail: re(`^\s*(location|error|expected|actual):|^\s+[^:]{4,}$`),
		},
	}
}
