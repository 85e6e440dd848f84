package gate

import (
	"os/exec"
	"testing"
)

func TestArgumentsReachTheCommand(t *testing.T) {
	const all = "[a b][$(false);'][]"
	for script, want := range map[string]string{
		`printf '[%s]'`:                        all,
		"true\nprintf '[%s]'\n\n":              all,
		"printf \\\n  '[%s]'":                  all,
		"true &&\nprintf '[%s]'":               all,
		`printf '[%s]' "$@" z`:                 all + "[z]",
		`printf '[%s]' "it's" "${@}" "z's"`:    "[it's]" + all + "[z's]",
		`printf '[%s]' "$1"`:                   "[a b]",
		`printf '[%s]' '$@' "\$1"`:             "[$@][$1]" + all,
		`printf '[%s]' $(echo done)`:           "[done]" + all,
		"# takes \"$@\"\nprintf '[%s]'":        all,
		`for a in "$@"; do printf x; done # c`: "xxx",

		`f() { test -n "$1"; }; f x && printf '[%s]'`:                 all,
		"f ()\n{\n test ${1} != '}'\n test $1\n}\nf x; printf '[%s]'": all,
		`f() (printf '[%s]' "$@"); f`:                                 all,
		`f() { printf '[%s]' "$@"; }; f "$1" z`:                       "[a b][z]",
		`f() { printf '[%s]' "$1"; }; f x; true;`:                     "refused",

		"printf x # comment":              "refused",
		"printf x\n# comment":             "refused",
		"printf x;":                       "refused",
		"printf x &":                      "refused",
		"(printf x)":                      "refused",
		"if true; then printf x; fi":      "refused",
		"for a in b; do\n printf x\ndone": "refused",
		"cat <<EOF\nx\nEOF":               "refused",
	} {
		g, err := shell("g", script).WithArgs([]string{"a b", "$(false);'", ""})
		got := []byte("refused")
		if err == nil {
			got, err = exec.Command(g.Run[0], g.Run[1:]...).Output()
			must(t, err)
		}
		if string(got) != want {
			t.Errorf("%q gave %q, want %q", script, got, want)
		}
	}
}
