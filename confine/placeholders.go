package confine

import "strings"

// bracesPlaceholder stands for two opening braces.
const bracesPlaceholder = "{{braces}}"

// Verbatim escapes text for a field in which placeholders are replaced, so that
// it reaches the sandbox unchanged. Use it for text that comes from the user.
func Verbatim(text string) string {
	return strings.ReplaceAll(text, "{{", bracesPlaceholder)
}
