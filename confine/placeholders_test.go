package confine

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// placeholderLayout defines every kind of placeholder. Nothing connects to its endpoint.
func placeholderLayout(t *testing.T) Layout {
	upstream := &url.URL{Scheme: "http", Host: "model.test"}
	return Layout{
		Caches:    []Cache{{Name: "cache", Source: tempDir(t)}},
		Endpoints: []Endpoint{{Name: "model", Upstream: upstream, Header: "X-Api-Key", Value: "real"}},
	}
}

func TestUserTextKeepsItsPlaceholders(t *testing.T) {
	const text = "{{run.dir}} {{cache.dir}} {{model.host}} {{model.key}} {{braces}} {{{run.dir}}}"
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		policy, err := NewPolicy(Request{
			Isolation: isolation,
			Environ:   []string{"GRANTED=" + text},
			Grants:    []Grant{{Kind: "env", Value: "GRANTED"}},
		})
		check(t, err)
		layout := placeholderLayout(t)
		layout.Env = []string{"ESCAPED=" + Verbatim(text)}
		layout.Files = map[string]string{"escaped": Verbatim(text) + "\n"}

		command := sh(`printf '%s\n' "$1" "$GRANTED" "$OWN" "$ESCAPED"; cat ~/escaped -`, text)
		command.Env = []string{"OWN=" + text}
		command.Stdin = strings.NewReader(text + "\n")
		expectOutput(t, newSandbox(t, policy, layout), command, strings.Repeat(text+"\n", 6))
	})
}

func TestOptionsHaveTheirPlaceholdersReplaced(t *testing.T) {
	expected := regexp.MustCompile(`^127\.0\.0\.1:\d+ taskr-\w+ \.taskr-runs/\w+ \{\{model\.key\}\}\n$`)
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), placeholderLayout(t))
		got, _ := combinedOutput(t, sandbox, Command{
			Args:    []string{"echo", "{{model.key}}"},
			Options: []string{"{{model.host}}", "{{model.key}}", "{{run.dir}}"},
		})
		if !expected.MatchString(got) {
			t.Errorf("got %q, want a match for %s", got, expected)
		}
	})
}
