package detect

import (
	"slices"
	"strings"
)

// expectOf returns what a script of the project's own prints once it has run a
// test. That is "" if its runner is unknown, or if the output may not be the usual one.
func expectOf(script string) string {
	runners := []struct{ command, expect string }{
		{"go test", expectGo},
		{"cargo test", expectPassed}, {"pytest", expectPassed}, {"jest", expectPassed}, {"vitest", expectPassed}, {"deno test", expectPassed},
		{"unittest", expectUnittest}, {"node --test", expectNode}, {"tsx --test", expectNode}, {"bun test", expectBun}, {"mocha", expectMocha},
		{"phpunit", expectPHP}, {"rspec", expectRuby}, {"ctest", expectCTest},
	}
	var expected []string
	for _, command := range splitCommands(script) {
		words := " " + strings.Join(strings.Fields(strings.NewReplacer("/", " ", "@", " ", `"`, " ").Replace(command)), " ") + " "
		if strings.HasPrefix(words, " node ") && strings.Contains(words, " --test ") {
			words += "node --test "
		}
		for _, runner := range runners {
			if !strings.Contains(words, " "+runner.command+" ") {
				continue
			}
			changesOutput := containsAny(command, "|", ">", "-json", " -R ", "-qq") ||
				strings.Contains(command, "reporter") && !containsAny(command, "reporter=tap", "reporter=spec", "reporter spec")
			if changesOutput {
				return ""
			}
			if !slices.Contains(expected, runner.expect) {
				expected = append(expected, runner.expect)
			}
		}
	}
	return strings.Join(expected, "|")
}
