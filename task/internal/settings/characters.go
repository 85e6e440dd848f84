package settings

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// checkEncoding refuses a file that is not UTF-8 text.
func checkEncoding(path string, data []byte) error {
	const remedy = "save it as UTF-8"
	if bytes.IndexByte(data, 0) >= 0 {
		return &Error{Path: path, Problem: "the file is UTF-16 or not text", Remedy: remedy}
	}
	if utf8.Valid(data) {
		return nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return &Error{
		Path:    path,
		Line:    1 + bytes.Count(data[:offset], []byte("\n")),
		Problem: fmt.Sprintf("the byte 0x%02X is not UTF-8", data[offset]),
		Remedy:  remedy,
	}
}

// nameCharacter corrects a complaint of the decoder's about an offset in a line.
// For a character beyond ASCII the decoder names the first byte, or nothing.
// The remedy is empty unless the cause is one that editors and web pages slip in.
func nameCharacter(complaint, line string, offset int) (problem, remedy string) {
	text := strings.TrimPrefix(line[offset:], `\`) // a bad escape is located at its backslash
	switch {
	case strings.HasPrefix(line, "```"):
		return "this is the fence of a Markdown code block", "delete it, and the one that closes the block"
	case strings.HasPrefix(text, "\r"):
		return "a line ends with a carriage return alone", "save the file with Unix or Windows line ends"
	case text == "": // a string that is still open may have been closed with the wrong quote
		text = line[max(0, strings.LastIndexAny(line, "“”‘’")):]
	}
	r, size := utf8.DecodeRuneInString(text)
	if size <= 1 {
		return complaint, ""
	}
	name := fmt.Sprintf("%#U", r)
	kind, remedy := lookalike(r)
	if kind != "" {
		name += " (" + kind + ")"
	}
	firstByte := regexp.MustCompile(`U\+00[0-9A-F]{2}( '.')?`)
	if firstByte.MatchString(complaint) {
		return firstByte.ReplaceAllLiteralString(complaint, name), remedy
	}
	return complaint + ", but found " + name, remedy
}

// unseenCharacter searches the strings in a value, which may be nil, for a character that shows
// as a space or not at all. A shell, a pattern and a path all take it for part of a word.
func unseenCharacter(document []byte, value *unstable.Node) (r rune, found bool) {
	const unseen = "\u00a0\u202f\u200b\u2060\ufeff"
	if value == nil {
		return 0, false
	}
	if value.Kind == unstable.String {
		typed := document[value.Raw.Offset:][:value.Raw.Length] // one that is written as an escape is meant
		if at := bytes.IndexAny(typed, unseen); at >= 0 {
			r, _ := utf8.DecodeRune(typed[at:])
			return r, true
		}
	}
	for children := value.Children(); children.Next(); {
		if r, found := unseenCharacter(document, children.Node()); found {
			return r, true
		}
	}
	return 0, false
}

func unseenNote(path string, line int, key string, r rune) string {
	kind, remedy := lookalike(r)
	return fmt.Sprintf(`%s:%d: %s holds %U (%s); %s, or write "\u%04X" if you mean it`, path, line, key, r, kind, remedy, r)
}

// lookalike describes a character that is easily taken for another, or for none.
func lookalike(r rune) (kind, remedy string) {
	switch {
	case unicode.Is(unicode.Quotation_Mark, r):
		return "a typographic quote", `type a plain " or ' in its place`
	case r == '\u00a0':
		return "a no-break space", "type a plain space in its place"
	case unicode.IsSpace(r):
		return "a special space", "type a plain space in its place"
	case unicode.Is(unicode.Dash, r):
		return "a typographic dash", "type a plain - in its place"
	case unicode.Is(unicode.Cf, r):
		return "an invisible character", "delete it"
	default:
		return "", ""
	}
}
