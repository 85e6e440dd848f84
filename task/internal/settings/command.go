package settings

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Command is a string for sh -c, or a list that is executed as it is.
type Command struct {
	Args []string
	// malformed means that the file has some other kind of value.
	malformed bool
}

// UnmarshalTOML never fails. It leaves the complaint to the checks, which know the line.
func (c *Command) UnmarshalTOML(raw []byte) error {
	document := append([]byte("Value = "), raw...) // the library decodes only whole documents

	var script struct{ Value string }
	if err := toml.Unmarshal(document, &script); err == nil {
		if strings.TrimSpace(script.Value) != "" {
			c.Args = []string{"sh", "-c", script.Value}
		}
		return nil
	}

	var list struct{ Value []string }
	err := toml.Unmarshal(document, &list)
	c.Args = list.Value
	c.malformed = err != nil
	return nil
}

func (s Source) checkOptionalCommand(key string, c Command) error {
	if c.malformed {
		return s.needsCommand(key)
	}
	return nil
}

func (s Source) checkRequiredCommand(key string, c Command) error {
	if c.malformed || len(c.Args) == 0 {
		return s.needsCommand(key)
	}
	return nil
}

func (s Source) needsCommand(key string) error {
	return s.Fault(key, key+" needs a command", `give a string for sh -c, or a list such as ["go", "test"]`)
}
