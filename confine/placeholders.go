package confine

import "strings"

// bracesPlaceholder stands for two opening braces.
const bracesPlaceholder = "{{braces}}"

// Verbatim escapes text for a field in which placeholders are replaced, so that
// it reaches the sandbox unchanged. Use it for text that comes from the user.
func Verbatim(text string) string {
	return strings.ReplaceAll(text, "{{", bracesPlaceholder)
}

// placeholders collects the values of one run's placeholders.
type placeholders struct {
	pairs []string // as strings.NewReplacer takes them
}

// define makes {{name.property}} stand for value.
func (p *placeholders) define(name, property, value string) {
	p.pairs = append(p.pairs, "{{"+name+"."+property+"}}", value)
}

// replacer makes one pass, so it does not look into the values that it inserts.
func (p *placeholders) replacer() *strings.Replacer {
	return strings.NewReplacer(append([]string{bracesPlaceholder, "{{"}, p.pairs...)...)
}
