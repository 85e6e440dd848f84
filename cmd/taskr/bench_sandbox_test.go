package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func bubblewrap(b *testing.B, dir string) contender {
	gittest.Need(b, "bwrap")
	args := strings.Fields(`bwrap --unshare-user --unshare-pid --unshare-net --unshare-ipc --die-with-parent --new-session --ro-bind /usr /usr
		--ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp`)
	return contender{name: "bwrap", args: append(args, "--bind", dir, dir, "/usr/bin/true")}
}

func BenchmarkConfineTrue(b *testing.B) {
	r := newRepo(b, "full")
	program := r.At("../confined").Dir
	build := exec.Command("go", "build", "-o", program, "../../confine/testdata/confined")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	r.Must(build.Run())
	for _, isolation := range []string{"full", "landlock"} {
		b.Run(isolation, func(b *testing.B) {
			race(b, r, contender{name: "confine", args: []string{program, isolation, r.Dir, "true"}}, bubblewrap(b, r.Dir))
		})
	}
}

// Codex runs as well where TASKR_TEST_AGENTS is set and the loopback is the only interface.
func BenchmarkExecTrue(b *testing.B) {
	r := newRepo(b, "full")
	r.Sh("seq 9 | split -l 1; git add -A; git commit -qm first; taskr start t --no-agent")
	all := []contender{{name: "taskr", args: taskr("exec t -- true")}, bubblewrap(b, r.Dir)}
	if interfaces, _ := net.Interfaces(); len(interfaces) == 1 && os.Getenv("TASKR_TEST_AGENTS") != "" {
		all = append(all, contender{name: "codex", args: []string{os.Getenv("TASKR_TEST_AGENTS") + "/codex", "sandbox", "--", "true"}})
	}
	race(b, r, all...)
}

func BenchmarkIdleTask(b *testing.B) {
	for _, isolation := range []string{"full", "landlock"} {
		b.Run(isolation, func(b *testing.B) {
			r := newRepo(b, isolation)
			r.Sh(`git commit -q --allow-empty -m first; taskr start t -d -- sleep 1000`)
			defer r.Sh("taskr stop t")
			var kib float64
			for b.Loop() {
				kib, _ = strconv.ParseFloat(r.Sh(`sleep 1; for p in /proc/[0-9]*; do [ ! $p/exe -ef "$1" ] || cat $p/smaps_rollup; done |
					awk '/^Pss:/ { sum += $2 } END { print sum }'`, binary()), 64)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(kib*1024/1e6, "PSS-MB")
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	gittest.Need(b, "curl")
	chunk := make([]byte, 1e6)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		megabytes, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Length", fmt.Sprint(megabytes*len(chunk)))
		for range megabytes {
			_, _ = w.Write(chunk)
		}
	}))
	defer server.Close()
	r := newRepo(b, "full")
	r.Sh(`git commit -q --allow-empty -m first; taskr allow --network "$1"; taskr start t --no-agent`, server.Listener.Addr().String())
	for _, c := range [][3]string{{"connect", "--proxytunnel", "200"}, {"http", "", "200"}, {"http", "", "2000"}} {
		b.Run(c[0]+c[2], func(b *testing.B) {
			curl := "curl -fsS -o /dev/null " + server.URL + "/" + c[2]
			race(b, r, contender{name: "taskr", args: taskr("exec t -- " + curl + " --noproxy none.invalid " + c[1])}, contender{name: "direct", args: strings.Fields(curl)})
		})
	}
}

const thousandConnections = `package m
import ("io"; "net/http"; "net/http/httptest"; "testing")
func TestMany(t *testing.T) {
	s := httptest.NewServer(http.NotFoundHandler())
	defer s.Close()
	c := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for range 1000 {
		r, err := c.Get(s.URL)
		if err != nil { t.Fatal(err) }
		io.Copy(io.Discard, r.Body)
		r.Body.Close()
	}
}`

func BenchmarkThousandConnections(b *testing.B) {
	r := newRepo(b, "landlock")
	withGo(r)
	r.Write("go.mod", "module m\n\ngo 1.22\n")
	r.Write("m_test.go", thousandConnections)
	r.Write("taskr.toml", "[sandbox]\ncaches = ['go']\n")
	r.Commit()
	r.Sh("go test; taskr start t --no-agent --trust; taskr trust")
	race(b, r, contender{name: "taskr", args: taskr("exec t -- go test -count=1")}, contender{name: "bare", args: strings.Fields("go test -count=1")})
}

func BenchmarkPostgreSQL(b *testing.B) {
	if gittest.Need(b, "pg_config"); os.Geteuid() == 0 {
		b.Skip("PostgreSQL refuses root")
	}
	r := newRepo(b, "full")
	r.Write("db", `PATH=$(pg_config --bindir):$PATH; initdb --no-sync -A trust -U postgres "$DATA_DIR" && exec postgres -D "$DATA_DIR" -p $PORT -k "" -c fsync=off`)
	r.Write("tests", `psql -h 127.0.0.1 -p $TASKR_DB_PORT -U postgres -v ON_ERROR_STOP=1 -c 'create table t as select generate_series(1, 200000) n' -c 'create index on t (n)'`)
	r.Write("taskr.toml", "[services.db]\nrun = ['sh', 'db']\nready = 'pg_isready -h 127.0.0.1 -p $PORT'\n[gates.test]\nrun = ['sh', 'tests']\nservices = ['db']\ncache = false\n")
	r.Commit()
	race(b, r, contender{name: "taskr", args: taskr("gate")}, contender{name: "bare", script: `export PORT=54329 TASKR_DB_PORT=54329 DATA_DIR=$(mktemp -d -p /dev/shm)
		sh db & until pg_isready -h 127.0.0.1 -p $PORT; do sleep 0.01; done; sh tests; kill -QUIT $!; wait; rm -r $DATA_DIR`})
}
