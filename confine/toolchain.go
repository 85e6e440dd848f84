package confine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func (p *Policy) deriveSystem() {
	for _, dir := range strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /nix/store /gnu/store
		/sys/devices/system /sys/fs/cgroup /sys/kernel/mm /var/cache/fontconfig`) {
		path, err := p.resolve(dir, p.links)
		if err != nil || p.readable(path) {
			continue
		}
		// A project may live in /usr/src/app.
		for _, part := range around(path, slices.Concat(p.hidden, p.checkouts, []string{p.home})) {
			p.grants = append(p.grants, Grant{"read", part, "system"})
		}
	}
}

// around returns paths that together cover dir except for the holes.
func around(dir string, holes []string) []string {
	if slices.Contains(holes, dir) {
		return nil
	}
	if !slices.ContainsFunc(holes, func(hole string) bool { return below(hole, dir) }) {
		return []string{dir}
	}
	var parts []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 { // a rule on a link would apply to wherever it leads
			parts = append(parts, around(filepath.Join(dir, entry.Name()), holes)...)
		}
	}
	return parts
}

// deriveToolchains grants the directories of PATH, the installations around
// them, and those that their links lead to.
func (p *Policy) deriveToolchains() {
	seen := map[string]bool{}
	for _, dir := range filepath.SplitList(cmp.Or(p.environ["PATH"], "/usr/local/bin:/usr/bin:/bin")) {
		dir = filepath.Clean(dir)
		// git puts its own directory first while it runs a hook.
		if !filepath.IsAbs(dir) || filepath.Base(dir) == "git-core" || slices.Contains(p.path, dir) {
			continue
		}
		resolved, ok := p.derive(dir, "PATH")
		if !ok {
			continue
		}
		p.path, p.tools = append(p.path, dir), append(p.tools, resolved)
		p.deriveInstallation(resolved, seen)
		if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, resolved) {
			continue
		}
		entries, _ := os.ReadDir(resolved)
		for _, entry := range entries {
			program := filepath.Join(resolved, entry.Name())
			p.tools = append(p.tools, program)
			if entry.Type()&os.ModeSymlink != 0 {
				p.deriveProgram(program, seen)
			}
		}
	}
	p.env["PATH"] = strings.Join(p.path, ":")
	p.deriveManagers(seen)
}

func (p *Policy) deriveProgram(link string, seen map[string]bool) {
	if text, _ := os.Readlink(link); !strings.Contains(text, "/") {
		return
	}
	if info, err := os.Stat(link); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	program, err := p.resolve(link, map[string]string{})
	if err != nil {
		return
	}
	if modules, _, found := strings.Cut(program, "/node_modules/"); found {
		p.derive(modules+"/node_modules", "PATH")
	} else {
		p.deriveInstallation(filepath.Dir(program), seen)
	}
	p.derive(link, "PATH")
}

// deriveInstallation grants the parts of an installation by name. Whatever
// else lies beside a bin directory, credentials included, stays out.
func (p *Policy) deriveInstallation(bin string, seen map[string]bool) {
	prefix := filepath.Dir(bin)
	if seen[bin] || p.readable(prefix) || !slices.Contains([]string{"bin", "sbin", "shims", "condabin"}, filepath.Base(bin)) {
		return
	}
	seen[bin] = true
	entries, _ := os.ReadDir(prefix)
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name })
	}
	parts := `bin lib lib32 lib64 libexec include share boot conf/logging pyvenv.cfg ssl Cellar opt
		versions version plugins pyenv.d rbenv.d installs tools`
	switch {
	case below(p.home, prefix), has(".git") && !has("shims") && !has("Cellar") && !has("pyenv.d"): // a project, not a toolchain
		return
	case prefix == filepath.Join(p.home, ".local"):
		parts = "lib"
	case has("VERSION") && has("pkg") && has("src"), has("release") && has("lib"): // GOROOT, a JDK
		p.derive(prefix, "PATH")
		return
	case has("conda-meta"):
		parts += " conda-meta etc x86_64-conda-linux-gnu aarch64-conda-linux-gnu"
	}
	for _, part := range strings.Fields(parts) {
		if first, _, _ := strings.Cut(part, "/"); has(first) {
			if path, ok := p.derive(filepath.Join(prefix, part), "PATH"); ok {
				p.tools = append(p.tools, path)
			}
		}
	}
	if has("pyvenv.cfg") {
		p.deriveProgram(filepath.Join(bin, "python"), seen)
	}
}

// deriveManagers handles the version managers that look below HOME, which is private inside.
func (p *Policy) deriveManagers(seen map[string]bool) {
	for _, m := range []struct{ variable, dir, parts string }{
		{"RUSTUP_HOME", ".rustup", "toolchains settings.toml update-hashes"},
		{"PYENV_ROOT", ".pyenv", "version"},
		{"RBENV_ROOT", ".rbenv", "version"},
		{"VOLTA_HOME", ".volta", "tools"},
		{"MISE_DATA_DIR", ".local/share/mise", "installs"},
		{"MISE_GLOBAL_CONFIG_FILE", ".tool-versions", "."},
		{"ASDF_DATA_DIR", ".asdf", "installs plugins"},
		{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "."},
	} {
		root := cmp.Or(p.environ[m.variable], filepath.Join(p.home, m.dir))
		for _, part := range strings.Fields(m.parts) {
			if path, ok := p.derive(filepath.Join(root, part), m.variable); ok {
				p.env[m.variable], p.tools = root, append(p.tools, path)
			}
		}
	}
	if root := p.env["RUSTUP_HOME"]; root != "" {
		compilers, _ := filepath.Glob(filepath.Join(root, "toolchains/*/bin/rustc"))
		p.tools = append(p.tools, compilers...)
	}
	for _, variable := range []string{"GOROOT", "JAVA_HOME"} {
		if bin, ok := p.derive(p.environ[variable]+"/bin", variable); ok && p.environ[variable] != "" {
			p.deriveInstallation(bin, seen)
			p.env[variable], p.tools = p.environ[variable], append(p.tools, bin)
		}
	}
}

// Identity returns digests of the policy with its granted values, and of the
// toolchains' executables by their stat identity. Programs names further ones.
func (p *Policy) Identity(programs ...string) (policy, toolchain string) {
	sum := sha256.New()
	for _, g := range p.grants {
		fmt.Fprintf(sum, "%s %q\n", g.Kind, g.Value)
	}
	for _, variable := range p.env.list() {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(terminalVariables(), name) {
			fmt.Fprintf(sum, "%q\n", variable)
		}
	}
	policy = fmt.Sprintf("%x", sum.Sum(nil))

	sum.Reset()
	files := slices.Clone(p.tools)
	for _, name := range programs {
		for _, dir := range p.path {
			files = append(files, filepath.Join(dir, name))
		}
		if filepath.IsAbs(name) && p.readable(name) {
			files = append(files, name)
		}
	}
	for _, file := range files {
		if stat := new(unix.Stat_t); unix.Stat(file, stat) == nil {
			if stat.Mode&unix.S_IFMT == unix.S_IFDIR && filepath.Base(file) == "shims" {
				continue // pyenv touches it in every new shell
			}
			fmt.Fprintln(sum, file, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
		}
	}
	return policy, fmt.Sprintf("%x", sum.Sum(nil))
}
