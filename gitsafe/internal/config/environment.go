package config

import (
	"strconv"
	"strings"
)

// FromEnvironment calls assign for what GIT_CONFIG_COUNT sets, and then for what `git -c` has passed on.
func FromEnvironment(env map[string]string, assign func(key, value string)) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"]) // git refuses any other value
	for i := range min(count, len(env)) {
		assign(normalKey(env["GIT_CONFIG_KEY_"+strconv.Itoa(i)]), env["GIT_CONFIG_VALUE_"+strconv.Itoa(i)])
	}
	// Each is 'key'='value', or 'key'= for true. A quote or ! inside is written '\'' or '\!'.
	rest := env["GIT_CONFIG_PARAMETERS"]
	for strings.HasPrefix(rest, "'") {
		var key string
		value := "true"
		key, rest = cutQuoted(rest)
		rest = strings.TrimPrefix(rest, "=")
		if strings.HasPrefix(rest, "'") {
			value, rest = cutQuoted(rest)
		}
		assign(normalKey(key), value)
		rest = strings.TrimLeft(rest, " ")
	}
}

// cutQuoted takes a text that begins with a quote.
func cutQuoted(text string) (word, rest string) {
	word, rest, _ = strings.Cut(text[1:], "'")
	for strings.HasPrefix(rest, `\''`) || strings.HasPrefix(rest, `\!'`) {
		part, after, _ := strings.Cut(rest[3:], "'")
		word += rest[1:2] + part
		rest = after
	}
	return word, rest
}

// normalKey puts the section and the variable in lower case.
func normalKey(key string) string {
	first := strings.IndexByte(key, '.')
	last := strings.LastIndexByte(key, '.')
	if first < 0 {
		return key
	}
	return strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
}
