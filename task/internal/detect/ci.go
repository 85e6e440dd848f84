package detect

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A ciCommand is one command of a workflow that checks changes.
type ciCommand struct{ file, dir, text string }

type ciCommands []ciCommand

// readCI reads the workflows of the usual services. All keep their commands under a few keys.
func readCI(root dir) ciCommands {
	files := root.glob(".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml", ".woodpecker.yml", "azure-pipelines.yml")
	for _, directory := range []string{".github/workflows", ".forgejo/workflows", ".gitea/workflows", ".woodpecker"} {
		for _, name := range root.at(directory).glob("*.yml", "*.yaml") {
			files = append(files, path.Join(directory, name))
		}
	}
	var commands ciCommands
	for _, file := range files {
		var document yaml.Node
		if yaml.Unmarshal([]byte(root.tree.text(file)), &document) != nil || len(document.Content) == 0 {
			continue
		}
		if workflow := document.Content[0]; checksChanges(file, workflow) {
			commands.collect(workflow, ciCommand{file: file, dir: "."})
		}
	}
	return commands
}

// child returns the value at a path of keys, or an empty node.
func child(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == keys[0] {
			return child(node.Content[i+1], keys[1:]...)
		}
	}
	return &yaml.Node{}
}

func isForShipping(name string) bool {
	return containsAny(strings.ToLower(name), "release", "publish", "deploy", "pages", "label", "codeql", "dependabot", "bump")
}

// checksChanges tells the workflows that run on a change from those that release, or tend to issues.
func checksChanges(file string, workflow *yaml.Node) bool {
	if isForShipping(path.Base(file)) {
		return false
	}
	triggers := child(workflow, "on")
	if triggers.IsZero() {
		return true
	}
	onlyTags := !child(triggers, "push", "tags").IsZero() && child(triggers, "push", "branches").IsZero()
	return slices.ContainsFunc(append([]*yaml.Node{triggers}, triggers.Content...), func(trigger *yaml.Node) bool {
		return trigger.Value == "push" && !onlyTags || slices.Contains([]string{"pull_request", "merge_group", "workflow_call"}, trigger.Value)
	})
}

// collect adds the commands below a node. It does not follow aliases: their anchors are in the file too.
func (c *ciCommands) collect(node *yaml.Node, at ciCommand) {
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			c.collect(item, at)
		}
		return
	}
	for _, setting := range []*yaml.Node{child(node, "defaults", "run", "working-directory"), child(node, "working-directory")} {
		if setting.Value != "" {
			at.dir = path.Clean(setting.Value)
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i].Value, node.Content[i+1]
		holdsCommands := slices.Contains([]string{"run", "script", "command", "commands"}, key)
		switch {
		case key == "with" || key == "strategy" || isForShipping(key):
		case holdsCommands && value.Kind == yaml.ScalarNode:
			c.addScript(value.Value, at)
		case holdsCommands && value.Kind == yaml.SequenceNode:
			var lines []string
			for _, item := range value.Content {
				lines = append(lines, item.Value)
			}
			c.addScript(strings.Join(lines, "\n"), at)
		default:
			c.collect(value, at)
		}
	}
}

func (c *ciCommands) addScript(script string, at ciCommand) {
	for _, command := range splitCommands(script) {
		if directory, changes := strings.CutPrefix(command, "cd "); changes {
			at.dir = path.Join(at.dir, strings.Trim(directory, `"'`))
			continue
		}
		at.text = command
		*c = append(*c, at)
	}
}

// splitCommands cuts a script at its lines and at &&. That is close enough for reading, and nothing runs the pieces.
func splitCommands(script string) []string {
	var commands []string
	for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "&&", "\n").Replace(script)) {
		if command := strings.Join(strings.Fields(line), " "); command != "" && !strings.HasPrefix(command, "#") {
			commands = append(commands, command)
		}
	}
	return commands
}

// mentions reports whether some command has one of the texts.
func (c ciCommands) mentions(texts ...string) bool {
	return slices.ContainsFunc(c, func(command ciCommand) bool { return containsAny(command.text, texts...) })
}

// runs reports whether some command has both texts.
func (c ciCommands) runs(program, argument string) bool {
	return slices.ContainsFunc(c, func(command ciCommand) bool {
		return strings.Contains(command.text, program) && strings.Contains(command.text, argument)
	})
}

// worksIn reports whether CI builds or tests in a directory.
func (c ciCommands) worksIn(directory string) bool {
	return slices.ContainsFunc(c, func(command ciCommand) bool {
		return command.dir == directory && containsAny(command.text, "test", "go build", "cargo check")
	})
}

func (c ciCommands) runsScript(directory, script string) bool {
	return slices.ContainsFunc(c, func(command ciCommand) bool { return command.dir == directory && scriptRunBy(command.text) == script })
}

// wordsAfter returns the word that follows one of the texts, for each command that has it.
func (c ciCommands) wordsAfter(texts ...string) []string {
	var words []string
	for _, command := range c {
		for _, text := range texts {
			if _, rest, found := strings.Cut(command.text, text+" "); found {
				word, _, _ := strings.Cut(rest, " ")
				words = append(words, word)
			}
		}
	}
	return words
}
