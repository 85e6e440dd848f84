package config

import (
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/leftout"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// LeftOut says what the sandbox lacks that bears on a failure. The caller knows the command,
// its further variables and its directories. The settings give the rest.
func (c *Config) LeftOut(failure leftout.Failure, variables map[string]string) []string {
	layout, err := c.Layout("")
	if err != nil || c.checkout.Root == "" {
		return nil
	}
	failure.Checkout = c.checkout.Root
	failure.UserEnv = c.user.env
	failure.LinksSiblings = c.policy.Isolation() == confine.Full
	failure.HasVariable = func(name string) bool {
		_, isCommands := variables[name]
		isTools := slices.ContainsFunc(layout.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		isDerived := slices.ContainsFunc(c.policy.Grants(), func(g confine.Grant) bool { return g.Origin == name })
		return isCommands || isTools || isDerived || c.grantsVariable(name)
	}
	failure.FindsProgram = func(name string) bool {
		_, err := c.policy.LookPath(name)
		return err == nil
	}
	failure.MayRead = func(path string) bool {
		path = symlink.Follow("/", path).End
		return slices.ContainsFunc(c.policy.Grants(), func(g confine.Grant) bool {
			_, inside := symlink.Within(g.Value, path)
			return inside && (g.Kind == "read" || g.Kind == "write")
		})
	}
	return failure.Notes()
}
