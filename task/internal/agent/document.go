package agent

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/jsonc"
)

// A document is a table of an agent's own settings. The agent defines its keys,
// and taskr passes most values on without knowing their types.
type document map[string]any

// A format decodes a file of settings.
type format func(data []byte) (document, error)

// jsonFormat allows comments and trailing commas, as Gemini CLI and opencode do.
func jsonFormat(data []byte) (document, error) {
	var d document
	data = jsonc.ToJSON(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return d, nil
	}
	err := json.Unmarshal(data, &d)
	return d, err
}

func tomlFormat(data []byte) (document, error) {
	var d document
	err := toml.Unmarshal(data, &d)
	return d, err
}

// dotenvFormat reads lines of NAME=value. It expands no variable, and passes over any other line.
func dotenvFormat(data []byte) (document, error) {
	assignment := regexp.MustCompile(`^\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^#]*))`)
	d := document{}
	for line := range strings.Lines(string(data)) {
		if match := assignment.FindStringSubmatch(line); match != nil {
			d[match[1]] = match[2] + match[3] + strings.TrimSpace(match[4])
		}
	}
	return d, nil
}

func asDocument(value any) (document, bool) {
	if table, isTable := value.(map[string]any); isTable {
		return table, true
	}
	table, isTable := value.(document)
	return table, isTable
}

// table returns the table at a path of keys, or nil.
func (d document) table(path ...string) document {
	for _, key := range path {
		d, _ = asDocument(d[key])
	}
	return d
}

// text returns a key's string, number or boolean as text, or "".
func (d document) text(key string) string {
	switch value := d[key].(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case int64:
		return strconv.FormatInt(value, 10)
	default:
		return ""
	}
}

// texts returns the strings in a key's list, or its one string.
func (d document) texts(key string) []string {
	values, isList := d[key].([]any)
	if !isList {
		values = []any{d[key]}
	}
	var texts []string
	for _, value := range values {
		if text, isText := value.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

func (d document) keys() []string { return slices.Sorted(maps.Keys(d)) }

// only returns a copy with the keys that match one of some patterns.
func (d document) only(patterns ...string) document {
	kept := document{}
	for key, value := range d {
		if matchesAny(patterns, key) {
			kept[key] = value
		}
	}
	return kept
}

// without returns a copy with the other keys.
func (d document) without(patterns ...string) document {
	kept := document{}
	for key, value := range d {
		if !matchesAny(patterns, key) {
			kept[key] = value
		}
	}
	return kept
}

// with returns a copy that another document is laid over, table by table.
func (d document) with(upper document) document {
	merged := document{}
	maps.Copy(merged, d)
	for key, value := range upper {
		if table, isTable := asDocument(value); isTable {
			value = merged.table(key).with(table)
		}
		merged[key] = value
	}
	return merged
}

// rewritten returns a copy in which every string, however deep, has gone through a function.
func (d document) rewritten(change func(string) string) document {
	result := document{}
	for key, value := range d {
		result[key] = rewriteValue(value, change)
	}
	return result
}

func rewriteValue(value any, change func(string) string) any {
	if table, isTable := asDocument(value); isTable {
		return table.rewritten(change)
	}
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = rewriteValue(element, change)
		}
		return list
	default:
		return value
	}
}

// matchesAny reports whether a name is one of some patterns, which may end in a star.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isOpen := strings.CutSuffix(pattern, "*")
		return name == pattern || isOpen && strings.HasPrefix(name, prefix)
	})
}
