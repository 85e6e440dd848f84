package settings

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Quote returns value as a TOML string. JSON's escapes are a subset of TOML's.
// The result is part of [Grants.Lines], so its form may never change.
func Quote(value string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // every string can be encoded, and a Builder takes every write
	return strings.TrimSuffix(text.String(), "\n")
}

// Allow adds a value to the list named kind under [sandbox], unless it is there
// already. It leaves every other byte of a valid file as it is, comments included.
func Allow(data []byte, kind, value string) []byte {
	body := bytes.TrimPrefix(data, []byte(bom))
	bomLength := len(data) - len(body)
	edit := planAllow(body, kind, value)
	return slices.Insert(slices.Clone(data), bomLength+edit.offset, []byte(edit.text)...)
}

// An insertion is text to put into a document. Empty text changes nothing.
type insertion struct {
	offset int
	text   string
}

// planAllow extends the list if the document has it. Otherwise it starts the
// list below the [sandbox] header, or in a new table at the end.
func planAllow(document []byte, kind, value string) insertion {
	newline := "\n"
	if bytes.Contains(document, []byte("\r\n")) {
		newline = "\r\n"
	}
	assignment := kind + " = [" + Quote(value) + "]" + newline

	edit := insertion{offset: len(document), text: newline + "[sandbox]" + newline + assignment}
	for e := range entries(document) {
		if e.isTable() && e.key() == "sandbox" {
			edit = insertion{offset: offsetAfter(document, e.offset, '\n'), text: assignment}
		}
		if !e.isTable() && e.key() == "sandbox."+kind {
			return extendList(document, e, value)
		}
	}
	startsLine := edit.offset == 0 || document[edit.offset-1] == '\n'
	if !startsLine {
		edit.text = newline + edit.text
	}
	return edit
}

// extendList puts a value behind the last item of a list that lacks it.
func extendList(document []byte, list entry, value string) insertion {
	var last *unstable.Node
	for items := list.value.Children(); items.Next(); {
		last = items.Node()
		if string(last.Data) == value {
			return insertion{}
		}
	}
	if last == nil {
		return insertion{offset: offsetAfter(document, list.offset, '['), text: Quote(value)}
	}
	return insertion{offset: int(last.Raw.Offset + last.Raw.Length), text: ", " + Quote(value)}
}

// offsetAfter returns the offset behind the first marker at or after start, or else the document's end.
func offsetAfter(document []byte, start int, marker byte) int {
	i := bytes.IndexByte(document[start:], marker)
	if i < 0 {
		return len(document)
	}
	return start + i + 1
}
