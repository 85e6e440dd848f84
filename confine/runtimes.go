package confine

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine/internal/compat"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// addJava tells Java its home, its temporary directory and the proxy. Every
// variable that can do so makes each JVM write a line to stderr, so a private
// root changes the files from which Java takes its defaults instead.
func (r *run) addJava(view *fileView) {
	compat.UseProxyInJavaTools(r.env, r.proxy)
	if !view.privateRoot {
		compat.SetJavaOptions(r.env, r.layout.Home, r.spec.Temp, r.proxy)
		return
	}
	r.editFile(view, "/etc/passwd", func(text string) string {
		return compat.WithHome(text, compat.Account{Name: r.env["USER"], UID: os.Geteuid(), GID: os.Getegid(), Home: r.layout.homeDir()})
	})
	for _, jdk := range r.policy.javaHomes() {
		for _, name := range compat.JavaNetworkFiles {
			r.editFile(view, filepath.Join(jdk, name), func(text string) string { return compat.WithJavaProxy(text, r.proxy) })
		}
	}
}

// editFile shows a changed copy in place of a file that the sandbox may read, if there is one.
func (r *run) editFile(view *fileView, path string, edit func(text string) string) {
	const maxSize = 4 << 20
	path, err := filepath.EvalSymlinks(path)
	// Where confined code may write, it could put a link in the file's place at any moment.
	if err != nil || !r.policy.hasGrant(kindRead, path) || r.policy.hasGrant(kindWrite, path) {
		return
	}
	isCover := func(m stage.Mount) bool { return m.Kind == stage.Mask || m.Kind == stage.Text }
	if slices.ContainsFunc(view.mounts, func(m stage.Mount) bool { return isCover(m) && below(path, m.Target) }) {
		return // it is masked, or edited already
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return
	}
	view.mount(stage.Mount{Kind: stage.Text, Source: edit(string(text)), Target: path})
}

// javaHomes lists the JDKs that a command is likely to start.
func (p *Policy) javaHomes() []string {
	var homes []string
	if java := p.resolveProgram("java"); java != "" {
		homes = append(homes, filepath.Join(java, "../.."))
	}
	if home := p.env["JAVA_HOME"]; home != "" {
		homes = append(homes, home)
	}
	for _, manager := range []string{"MISE_DATA_DIR", "ASDF_DATA_DIR"} {
		if root := p.env[manager]; root != "" {
			homes = append(homes, glob(filepath.Join(root, "installs/java/*"))...)
		}
	}
	return homes
}

// quietNode keeps Node from warning about the variable that leads it to the proxy.
func (r *run) quietNode() error {
	node := r.policy.resolveProgram("node")
	if node == "" || !compat.NodeMayWarnOfProxy(node) {
		return nil
	}
	compat.PreloadInNode(r.env, r.home.path(compat.QuietNodeFile))
	return r.home.writeFile(compat.QuietNodeFile, compat.QuietNodeScript)
}

// resolveProgram returns the file that a program on PATH leads to, or "".
func (p *Policy) resolveProgram(name string) string {
	program, err := p.LookPath(name)
	if err != nil {
		return ""
	}
	return resolveExisting(program)
}
