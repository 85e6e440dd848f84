package agent

import (
	"encoding/json"
	"os"
)

// Presets lists the built-in agents, each named as its program is.
func Presets() []string { return []string{"claude", "codex", "gemini", "opencode"} }

// presets returns the built-in agents, each of which has a file in this package.
// Their own sandboxes cannot nest inside taskr's, so each is switched off.
func presets() map[string]Agent {
	return map[string]Agent{
		"claude":   claudePreset(),
		"codex":    codexPreset(),
		"gemini":   geminiPreset(),
		"opencode": opencodePreset(),
	}
}

// chosenModel returns the value of "model" in a JSON file of the user's, or nil.
// Nothing else of the file is taken: it may hold hooks and keys.
func chosenModel(path string) json.RawMessage {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	var chosen struct{ Model json.RawMessage }
	if err := json.Unmarshal(data, &chosen); err != nil {
		return nil
	}
	return chosen.Model
}

// addJSON adds a file to the state.
func (s *setup) addJSON(name string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	s.stateFiles[name] = string(text)
	return nil
}
