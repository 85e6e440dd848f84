package gate

import (
	"strings"
	"testing"
)

func TestExpectation(t *testing.T) {
	for output, want := range map[string]bool{
		"":                                    false,
		"ran 0 tests\n":                       false,
		"ran\n3 tests\n":                      false,
		"first\nran 3 tests\nlast\n":          true,
		"ran 3 tests":                         true,
		"ran 3 tests\r\n":                     true,
		"50%\rran 3 tests\n":                  true,
		"ran \x1b[1;32m3\x1b(B\x1b[m tests\n": true,
		strings.Repeat("x", 2*maxExpectedLine) + "\nran 3 tests\n": true,
	} {
		for _, size := range []int{1, 5, 1 << 20} {
			search := Gate{Expect: `^ran\s[1-9] tests$`}.NewExpectation()
			for start := 0; start < len(output); start += size {
				_, err := search.Write([]byte(output[start:min(start+size, len(output))]))
				must(t, err)
			}
			if got := search.Met(); got != want {
				t.Errorf("%.40q in writes of %d bytes: got %v", output, size, got)
			}
		}
	}
}
