package settings

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Quote writes a TOML string. JSON's escapes are a subset of TOML's.
func Quote(value string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}

// Allow adds a value to a list under [sandbox], and leaves every other byte of a valid file as it is.
func Allow(data []byte, kind, value string) []byte {
	body := bytes.TrimPrefix(data, []byte(bom))
	newline := "\n"
	if bytes.Contains(body, []byte("\r\n")) {
		newline = "\r\n"
	}
	line := kind + " = [" + Quote(value) + "]" + newline
	at, addition := len(body), newline+"[sandbox]"+newline+line
	after := func(node *unstable.Node, marker byte) int {
		offset := int(node.Raw.Offset)
		if i := bytes.IndexByte(body[offset:], marker); i >= 0 {
			return offset + i + 1
		}
		return len(body)
	}
	found := false
	eachKey(body, func(names []string, first, list *unstable.Node) {
		switch key := strings.Join(names, "."); {
		case found:
		case key == "sandbox" && list == nil:
			at, addition = after(first, '\n'), line
		case key == "sandbox."+kind && list != nil:
			found, at, addition = true, after(first, '['), Quote(value)
			for it := list.Children(); it.Next() && addition != ""; {
				if at, addition = int(it.Node().Raw.Offset+it.Node().Raw.Length), ", "+Quote(value); string(it.Node().Data) == value {
					addition = ""
				}
			}
		}
	})
	if !found && at > 0 && body[at-1] != '\n' {
		addition = newline + addition
	}
	return slices.Insert(slices.Clone(data), at+len(data)-len(body), []byte(addition)...)
}
