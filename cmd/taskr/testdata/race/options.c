// Linked into the taskr that `go test -race` builds, in the place of the race
// detector's __tsan_default_options. GORACE cannot do this job: it does not
// reach the processes that taskr starts for a sandbox. LOGS is a directory,
// defined when this is compiled.

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

const char *race_options(void) {
	static char options[4096];

	// A taskr that is executed inside a sandbox cannot reach LOGS. It reports on stderr and by its status.
	int logs = open(LOGS, O_RDONLY | O_DIRECTORY);
	if (logs < 0) {
		return "atexit_sleep_ms=0";
	}
	close(logs);

	// The detector adds the process id to a log's name, but in a sandbox that is always 1.
	unsigned long long unique = 0;
	if (getrandom(&unique, sizeof unique, 0) != sizeof unique) {
		perror("name the race detector's log");
	}

	// With verbosity the detector writes a greeting. That opens the log before the process is confined.
	snprintf(options, sizeof options, "log_path='%s/%llx' verbosity=1 atexit_sleep_ms=0", LOGS, unique);
	return options;
}
