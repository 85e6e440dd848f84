package config

import "strings"

const (
	byteOrderMark = "\ufeff"
	blanks        = " \t"
)

// Parse calls set for each assignment in the text of a configuration file.
func Parse(text string, set func(key, value string)) {
	text = strings.TrimPrefix(text, byteOrderMark)
	p := parser{rest: strings.ReplaceAll(text, "\r\n", "\n")}
	section := ""
	for {
		p.skipAny(blanks + "\n")
		if p.rest == "" {
			return
		}
		if p.accept("[") {
			section = p.readSection()
			continue
		}
		variable, value := p.readAssignment()
		if variable != "" {
			set(section+"."+variable, value)
		}
	}
}

// A parser consumes text from the front.
type parser struct{ rest string }

func (p *parser) skipAny(chars string) { p.rest = strings.TrimLeft(p.rest, chars) }

// skipPast consumes up to and including the next delimiter, or else everything.
func (p *parser) skipPast(delimiter string) { _, p.rest, _ = strings.Cut(p.rest, delimiter) }

// accept consumes prefix if it comes next.
func (p *parser) accept(prefix string) bool {
	rest, found := strings.CutPrefix(p.rest, prefix)
	p.rest = rest
	return found
}

// next consumes one byte, of which there must be one.
func (p *parser) next() byte {
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

// readUntilAny consumes and returns all that precedes the first of chars.
func (p *parser) readUntilAny(chars string) string {
	end := strings.IndexAny(p.rest, chars)
	if end < 0 {
		end = len(p.rest)
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	return text
}

// readSection reads what follows a "[". For [Remote "Origin"] it returns remote.Origin.
func (p *parser) readSection() string {
	section := strings.ToLower(strings.TrimSpace(p.readUntilAny(`]"`)))
	if p.accept(`"`) {
		section += "." + p.readSubsection()
	}
	p.skipPast("]")
	return section
}

func (p *parser) readSubsection() string {
	var name []byte
	for p.rest != "" {
		c := p.next()
		if c == '"' {
			break
		}
		if c == '\\' && p.rest != "" {
			c = p.next()
		}
		name = append(name, c)
	}
	return string(name)
}

// readAssignment reads one line. For a comment, the variable is empty.
func (p *parser) readAssignment() (variable, value string) {
	variable = strings.ToLower(p.readUntilAny(blanks + "\n=#;"))
	p.skipAny(blanks)
	if p.accept("=") {
		return variable, p.readValue()
	}
	p.skipPast("\n")
	return variable, "true" // what a variable without a value means
}

// readValue reads what follows a "=", to the end of the line.
func (p *parser) readValue() string {
	p.skipAny(blanks)
	var value []byte
	length := 0 // of value, without the unquoted blanks at its end
	quoted := false
	for p.rest != "" && !p.accept("\n") {
		c := p.next()
		startsComment := c == '#' || c == ';'
		if startsComment && !quoted {
			p.skipPast("\n")
			break
		}
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\' && p.rest != "":
			value = appendEscaped(value, p.next())
		default:
			value = append(value, c)
		}
		isBlank := c == ' ' || c == '\t'
		if quoted || !isBlank {
			length = len(value)
		}
	}
	return string(value[:length])
}

// appendEscaped appends what a backslash followed by c stands for.
func appendEscaped(value []byte, c byte) []byte {
	switch c {
	case '\n': // the value continues on the next line
		return value
	case 'n':
		return append(value, '\n')
	case 't':
		return append(value, '\t')
	case 'b':
		return append(value, '\b')
	}
	return append(value, c)
}

// Quote writes a value so that git reads it back unchanged.
func Quote(value string) string {
	return `"` + valueEscapes.Replace(value) + `"`
}

var valueEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
