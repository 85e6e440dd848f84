package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// bubblewrap runs `true` in a sandbox like taskr's, around a writable dir.
func bubblewrap(b *testing.B, dir string) side {
	gittest.Need(b, "bwrap")
	return side{name: "bwrap", command: `bwrap --unshare-user --unshare-pid --unshare-net --unshare-ipc --die-with-parent --new-session
		--ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--proc /proc --dev /dev --tmpfs /tmp --bind ` + dir + " " + dir + " /usr/bin/true"}
}

func BenchmarkConfineTrue(b *testing.B) {
	all := newBuilds(b, "full")
	for _, each := range all {
		each.Must(goStatic(each.source, "build", "-o", filepath.Join(each.bin, "confined"), "./confine/testdata/confined"))
	}
	dir := tempDir(b)
	for _, isolation := range []string{"full", "landlock"} {
		b.Run(isolation, func(b *testing.B) {
			compare(b, all, side{name: "confine", command: fmt.Sprintf("confined %s %s true", isolation, dir)}, bubblewrap(b, dir))
		})
	}
}

// Codex runs as well where TASKR_TEST_AGENTS is set and the loopback is the only interface.
func BenchmarkExecTrue(b *testing.B) {
	all := newBuilds(b, "full")
	all.sh("seq 9 | split -l 1; git add -A; git commit -qm first; taskr start t --no-agent")
	sides := []side{{name: "taskr", command: "taskr exec t -- true"}, bubblewrap(b, tempDir(b))}
	interfaces, err := net.Interfaces()
	if err != nil {
		b.Fatal(err)
	}
	if agents := os.Getenv("TASKR_TEST_AGENTS"); agents != "" && len(interfaces) == 1 {
		sides = append(sides, side{name: "codex", command: filepath.Join(agents, "codex") + " sandbox -- true"})
	}
	compare(b, all, sides...)
}

func BenchmarkIdleTask(b *testing.B) {
	// It adds up the proportional set sizes, in KiB, of the processes that run the program $1.
	const memory = `
		sleep 1
		for p in /proc/[0-9]*; do [ ! $p/exe -ef "$1" ] || cat $p/smaps_rollup; done |
			awk '/^Pss:/ { sum += $2 } END { print sum }'`
	for _, isolation := range []string{"full", "landlock"} {
		b.Run(isolation, func(b *testing.B) {
			all := newBuilds(b, isolation)
			all.sh(`git commit -q --allow-empty -m first; taskr start t -d -- sleep 1000`)
			defer all.sh("taskr stop t")
			kib := make([]float64, len(all))
			for b.Loop() {
				for i, each := range all {
					kib[i] = each.number(memory, each.program("taskr"))
				}
			}
			b.ReportMetric(0, "ns/op")
			for i, each := range all {
				b.ReportMetric(kib[i]*1024/1e6, each.prefix+"PSS-MB")
			}
		})
	}
}

// BenchmarkAgentOutput has cat write a file to a pipe. Either taskr or a second cat prints what arrives.
func BenchmarkAgentOutput(b *testing.B) {
	cases := []struct {
		name      string
		megabytes int
		lines     string
	}{
		{"text200", 200, `yes "a line of a build's output, about as long as most: src/app/main.go:42"`},
		{"colour200", 200, `yes "$(printf '\033[32m✓\033[0m a test with a name of the usual length \033[2m(3 ms)\033[0m')"`},
		{"numbers200", 200, "seq 999999999"},
		{"numbers2000", 2000, "seq 999999999"},
	}
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) {
			all := newBuilds(b, "full")
			dir := tempDir(b)
			all[0].Sh(fmt.Sprintf(`%s | head -c %d000000 >"$1/lines"; sync`, c.lines, c.megabytes), dir)
			all.sh(`git commit -q --allow-empty -m first; taskr allow --read "$1"`, dir)
			compare(b, all,
				side{name: "taskr", script: "taskr start t$1 -- sh -c 'touch x; cat " + dir + "/lines' 2>/dev/null"},
				side{name: "cat", script: "cat " + dir + "/lines | cat >/dev/null"})
		})
	}
}

// serveMegabytes answers /N with that many.
func serveMegabytes(w http.ResponseWriter, r *http.Request) {
	megabytes, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	chunk := make([]byte, 1e6)
	w.Header().Set("Content-Length", strconv.Itoa(megabytes*len(chunk)))
	for range megabytes {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func BenchmarkDownload(b *testing.B) {
	gittest.Need(b, "curl")
	server := httptest.NewServer(http.HandlerFunc(serveMegabytes))
	defer server.Close()
	all := newBuilds(b, "full")
	all.sh(`git commit -q --allow-empty -m first; taskr allow --network "$1"; taskr start t --no-agent`, server.Listener.Addr().String())

	const throughProxy = " --noproxy none.invalid" // outranks NO_PROXY, which has the loopback
	cases := []struct {
		name      string
		megabytes int
		flags     string
	}{
		{"connect200", 200, throughProxy + " --proxytunnel"},
		{"http200", 200, throughProxy},
		{"http2000", 2000, throughProxy},
	}
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) {
			curl := fmt.Sprintf("curl -fsS -o /dev/null %s/%d", server.URL, c.megabytes)
			compare(b, all, side{name: "taskr", command: "taskr exec t -- " + curl + c.flags}, side{name: "direct", command: curl})
		})
	}
}

// connectingTest returns a Go test that makes many connections to a server of its own.
func connectingTest(pkg string, connections int) string {
	return fmt.Sprintf(`package %s

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestMany(t *testing.T) {
	s := httptest.NewServer(http.NotFoundHandler())
	defer s.Close()
	c := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for range %d {
		r, err := c.Get(s.URL)
		if err != nil {
			t.Fatal(err)
		}
		io.Copy(io.Discard, r.Body)
		r.Body.Close()
	}
}
`, pkg, connections)
}

func BenchmarkThousandConnections(b *testing.B) {
	all := newBuilds(b, "landlock")
	all.shareGoCaches()
	all.write("go.mod", "module m\n\ngo 1.22\n")
	all.write("m_test.go", connectingTest("m", 1000))
	all.write("taskr.toml", "[sandbox]\ncaches = ['go']\n")
	all.sh("git add -A; git commit -qm first; go test; taskr trust; taskr start t --no-agent")
	compare(b, all, side{name: "taskr", command: "taskr exec t -- go test -count=1"}, side{name: "bare", command: "go test -count=1"})
}

func BenchmarkPostgreSQL(b *testing.B) {
	gittest.Need(b, "pg_config")
	if os.Geteuid() == 0 {
		b.Skip("needs an ordinary user: PostgreSQL refuses root")
	}
	all := newBuilds(b, "full")
	all.write("db", `
		PATH=$(pg_config --bindir):$PATH
		initdb --no-sync -A trust -U postgres "$DATA_DIR" && exec postgres -D "$DATA_DIR" -p $PORT -k "" -c fsync=off`)
	all.write("tests", `psql -h 127.0.0.1 -p $TASKR_DB_PORT -U postgres -v ON_ERROR_STOP=1 \
		-c 'create table t as select generate_series(1, 200000) n' -c 'create index on t (n)'`)
	all.write("taskr.toml", `
		[services.db]
		run = ['sh', 'db']
		ready = 'pg_isready -h 127.0.0.1 -p $PORT'

		[gates.test]
		run = ['sh', 'tests']
		services = ['db']
		cache = false`)
	all.sh("git add -A; git commit -qm first")
	compare(b, all, side{name: "taskr", command: "taskr gate"}, side{name: "bare", script: `
		export PORT=54329 TASKR_DB_PORT=54329 DATA_DIR=$(mktemp -d -p /dev/shm)
		sh db &
		until pg_isready -h 127.0.0.1 -p $PORT; do sleep 0.01; done
		sh tests
		kill -QUIT $!
		wait
		rm -r $DATA_DIR`})
}
