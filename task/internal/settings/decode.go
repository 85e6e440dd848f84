package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"
)

// The largest files that are read.
const (
	MaxSize      = 1 << 20
	MaxBatchSize = 16 << 20
)

// bom is the byte-order mark with which some editors begin a UTF-8 file.
const bom = "\ufeff"

// Read returns the content of a file that is no larger than limit.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, &Error{
			Path:    path,
			Problem: fmt.Sprintf("the file is over the limit of %d MiB", limit>>20),
			Remedy:  "split or shorten it",
		}
	}
	return data, err
}

// decode fills a struct from a TOML file, and refuses any key that the struct lacks.
func decode[T any](path string, data []byte, into *T) (Source, error) {
	if err := checkEncoding(path, data); err != nil {
		return Source{}, err
	}
	document := bytes.TrimPrefix(data, []byte(bom))
	// TOML allows CRLF, but would keep it inside a script of several lines.
	document = bytes.ReplaceAll(document, []byte("\r\n"), []byte("\n"))

	decoder := toml.NewDecoder(bytes.NewReader(document)).DisallowUnknownFields().EnableUnmarshalerInterface()
	if err := decoder.Decode(into); err != nil {
		fault := explain(err, document)
		fault.Path = path
		fault.Remedy = cmp.Or(fault.Remedy, "see docs/settings.md, or `taskr schema` for every key")
		return Source{}, fault
	}
	return indexKeys(path, document)
}

// explain puts an error of the decoder into the user's terms, as far as it can.
func explain(err error, document []byte) *Error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return &Error{Line: line, Problem: fmt.Sprintf("unknown key %q", strings.Join(first.Key(), "."))}
	}
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return &Error{Problem: strings.TrimPrefix(err.Error(), "toml: ")}
	}

	line, column := located.Position()
	fault := &Error{Line: line, Problem: strings.TrimPrefix(located.Error(), "toml: ")}
	// "cannot decode TOML string into struct field …" goes on to name Go types.
	if mismatch, _, isMismatch := strings.Cut(fault.Problem, " into "); isMismatch {
		fault.Problem = "this key does not take a TOML " + strings.TrimPrefix(mismatch, "cannot decode TOML ")
	}
	lines := bytes.Split(document, []byte("\n"))
	if line < 1 || line > len(lines) {
		return fault
	}
	text := string(lines[line-1])
	offset := min(max(column-1, 0), len(text)) // the column counts bytes
	fault.Problem, fault.Remedy = nameCharacter(fault.Problem, text, offset)
	fault.Problem += fmt.Sprintf(", in %.80q", text) // quoted, so that a no-break space shows
	return fault
}

// indexKeys records the line of each key in a valid document, and refuses a key in the wrong case.
func indexKeys(path string, document []byte) (Source, error) {
	source := Source{Path: path, lines: map[string]int{}}
	line := 1
	previousOffset := 0
	for e := range entries(document) {
		line += bytes.Count(document[previousOffset:e.offset], []byte("\n"))
		previousOffset = e.offset

		key := e.key()
		if name := miscased(e.names); name != "" {
			return Source{}, &Error{
				Path:    path,
				Line:    line,
				Problem: fmt.Sprintf("unknown key %q", key),
				Remedy:  fmt.Sprintf("write %q", strings.ToLower(name)),
			}
		}
		isProse := slices.Contains([]string{"prompt", "description"}, e.names[len(e.names)-1])
		if r, found := unseenCharacter(document, e.value); found && !isProse {
			source.Notes = append(source.Notes, unseenNote(path, line, key, r))
		}
		source.keys = append(source.keys, key)
		source.lines[key] = line
	}
	return source, nil
}

// miscased returns a part of a key that the decoder matched only by ignoring
// case. Beside the proper spelling, it would silently replace that one's value.
func miscased(names []string) string {
	tablesOfUsersNames := []string{"gates", "setups", "commands", "services", "agents", "registries", "env"}
	for i := 0; i < len(names); i++ {
		if names[i] != strings.ToLower(names[i]) {
			return names[i]
		}
		if slices.Contains(tablesOfUsersNames, names[i]) {
			i++ // the user chooses the next name, capitals and all
		}
	}
	return ""
}
