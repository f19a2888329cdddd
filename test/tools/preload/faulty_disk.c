/*
 * For LD_PRELOAD: a disk on which a chosen call fails, and which keeps a journal of what has been
 * changed and synced. test/python/faulty_disk.py drives it. $HUDI_FAULTY_DISK names a folder with:
 *
 *   lake/     the disk
 *   plan      a Plan, which all processes map
 *   journal   a line for each change, sync and fault, with tabs between its fields
 *   kept/     a link to each new file, named for its inode, so that a removal can be undone
 *
 * No sync reaches the real disk, not even PostgreSQL's own.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 4096

#define REAL(name)                                                                                 \
	({                                                                                             \
		static void *real;                                                                         \
		(__typeof__(&(name))) (real != NULL ? real : (real = dlsym(RTLD_NEXT, #name)));            \
	})

/* What a call does. Each kind is also all those before it. */
typedef enum CallKind
{
	CALL_LOOKS,
	CALL_CHANGES,
	CALL_TAKES_SPACE,
	CALL_WRITES,
} CallKind;

typedef enum Fault
{
	FAULT_ERROR,
	FAULT_POWER_CUT,
	FAULT_DISK_FULL,
	FAULT_SHORT_WRITE,
} Fault;

static const CallKind least_kind_of[] = {[FAULT_ERROR] = CALL_LOOKS,
										 [FAULT_POWER_CUT] = CALL_CHANGES,
										 [FAULT_DISK_FULL] = CALL_TAKES_SPACE,
										 [FAULT_SHORT_WRITE] = CALL_WRITES};

typedef struct Plan
{
	int32_t fault;
	int32_t is_lasting;
	int32_t position; /* among the calls that the fault can strike, from 1; 0 for none */
	int32_t calls;    /* how many of those there have been */
} Plan;

static const char *home;
static char lake[PATH_MAX];
static Plan *plan;
static char *open_paths[MOST_DESCRIPTORS];

/* Held from before a call on the disk until it is in the journal. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static int
open_at_home(const char *name, int flags)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "%s/%s", home, name);

	int descriptor = REAL(open)(path, flags);

	if (descriptor < 0)
		abort();
	return descriptor;
}

__attribute__((constructor)) static void
attach(void)
{
	const char *given = getenv("HUDI_FAULTY_DISK");

	if (given == NULL)
		abort();

	/* PostgreSQL overwrites its environment with the process title. */
	home = strdup(given);
	(void) snprintf(lake, sizeof(lake), "%s/lake", home);

	int descriptor = open_at_home("plan", O_RDWR);

	plan = mmap(NULL, sizeof(Plan), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	if (plan == MAP_FAILED)
		abort();
	REAL(close)(descriptor);
}

__attribute__((format(printf, 1, 2))) static void
record(const char *format, ...)
{
	int journal = open_at_home("journal", O_WRONLY | O_APPEND);
	va_list arguments;

	va_start(arguments, format);
	if (vdprintf(journal, format, arguments) < 0)
		abort();
	va_end(arguments);
	REAL(close)(journal);
}

static bool
is_on_disk(const char *path)
{
	size_t length = strlen(lake);

	return path != NULL && length > 0 && strncmp(path, lake, length) == 0 &&
		   (path[length] == '/' || path[length] == '\0');
}

/* NULL unless it is on the disk. */
static const char *
path_of(int descriptor)
{
	return descriptor >= 0 && descriptor < MOST_DESCRIPTORS ? open_paths[descriptor] : NULL;
}

static void
set_path(int descriptor, const char *path)
{
	if (descriptor >= MOST_DESCRIPTORS && path != NULL)
		abort();
	if (descriptor < 0 || descriptor >= MOST_DESCRIPTORS)
		return;
	free(open_paths[descriptor]);
	open_paths[descriptor] = path != NULL ? strdup(path) : NULL;
}

/* False, with errno set, if the call is to fail. `size` is that of a write. */
static bool
may_proceed(const char *call, const char *path, CallKind kind, size_t *size)
{
	/* A lasting short write has taken the last of the space. */
	if (plan->fault == FAULT_SHORT_WRITE && plan->is_lasting && plan->position > 0 &&
		plan->calls >= plan->position)
	{
		errno = ENOSPC;
		return kind < CALL_TAKES_SPACE;
	}
	if (kind < least_kind_of[plan->fault])
		return true;
	plan->calls++;
	if (plan->position == 0 || plan->calls < plan->position ||
		(plan->calls > plan->position && !plan->is_lasting))
		return true;
	if (plan->calls == plan->position)
		record("fault\t%s\t%s\n", call, path);
	if (plan->fault == FAULT_POWER_CUT)
		(void) raise(SIGKILL);
	if (plan->fault == FAULT_SHORT_WRITE && size != NULL)
	{
		*size = (*size + 1) / 2;
		return true;
	}
	errno = plan->fault == FAULT_ERROR ? EIO : ENOSPC;
	return false;
}

static bool
begin_call(const char *call, const char *path, CallKind kind, size_t *size)
{
	if (!is_on_disk(path))
		return true;
	pthread_mutex_lock(&turn);
	if (may_proceed(call, path, kind, size))
		return true;
	pthread_mutex_unlock(&turn);
	return false;
}

static long
end_call(const char *path, long result)
{
	if (is_on_disk(path))
		pthread_mutex_unlock(&turn);
	return result;
}

#define BEGIN(path, kind) begin_call(__func__, path, kind, NULL)

/* For a call that leaves nothing in the journal. */
#define PASS_ON(path, kind, call) (BEGIN(path, kind) ? end_call(path, call) : -1)

static int
end_change(const char *call, const char *path, const char *target, int result)
{
	if (result == 0 && is_on_disk(path))
		record("%s\t%s\t%s\n", call, path, target);
	return (int) end_call(path, result);
}

static struct stat
status_of(int descriptor)
{
	struct stat status;

	if (REAL(fstat)(descriptor, &status) != 0)
		abort();
	return status;
}

static void
keep_new_file(int descriptor, const char *path)
{
	ino_t inode = status_of(descriptor).st_ino;
	char kept[PATH_MAX];

	(void) snprintf(kept, sizeof(kept), "%s/kept/%lu", home, inode);
	if (REAL(link)(path, kept) != 0)
		abort();
	record("create\t%s\t%lu\n", path, inode);
}

int
open(const char *file, int oflag, ...)
{
	bool creates = (oflag & O_CREAT) != 0;
	va_list arguments;

	va_start(arguments, oflag);

	mode_t mode = creates ? va_arg(arguments, mode_t) : 0;

	va_end(arguments);
	if (!BEGIN(file, creates ? CALL_TAKES_SPACE : CALL_LOOKS))
		return -1;

	int descriptor = REAL(open)(file, oflag, mode);

	set_path(descriptor, is_on_disk(file) ? file : NULL);
	if (descriptor >= 0 && creates && is_on_disk(file))
		keep_new_file(descriptor, file);
	return (int) end_call(file, descriptor);
}

/* As on Linux, the descriptor is gone even if this fails. */
int
close(int fd)
{
	const char *path = path_of(fd);
	bool is_written = path != NULL && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
	bool fails = is_written && PASS_ON(path, CALL_LOOKS, 0) != 0;

	set_path(fd, NULL);
	return REAL(close)(fd) != 0 || fails ? -1 : 0;
}

DIR *
opendir(const char *name)
{
	if (PASS_ON(name, CALL_LOOKS, 0) != 0)
		return NULL;

	DIR *stream = REAL(opendir)(name);

	if (stream != NULL)
		set_path(dirfd(stream), is_on_disk(name) ? name : NULL);
	return stream;
}

/* Only a listing's end counts as a call, so that it can be cut short without a call for each name.
 */
struct dirent *
readdir(DIR *dirp)
{
	int outer = errno;
	struct dirent *entry = REAL(readdir)(dirp);

	if (entry == NULL && PASS_ON(path_of(dirfd(dirp)), CALL_LOOKS, 0) == 0)
		errno = outer;
	return entry;
}

int
closedir(DIR *dirp)
{
	set_path(dirfd(dirp), NULL);
	return REAL(closedir)(dirp);
}

int
stat(const char *file, struct stat *buf)
{
	return (int) PASS_ON(file, CALL_LOOKS, REAL(stat)(file, buf));
}

int
lstat(const char *file, struct stat *buf)
{
	return (int) PASS_ON(file, CALL_LOOKS, REAL(lstat)(file, buf));
}

int
statx(int dirfd, const char *path, int flags, unsigned int mask, struct statx *buf)
{
	return (int) PASS_ON(path, CALL_LOOKS, REAL(statx)(dirfd, path, flags, mask, buf));
}

int
chmod(const char *file, mode_t mode)
{
	return (int) PASS_ON(file, CALL_LOOKS, REAL(chmod)(file, mode));
}

int
utimensat(int fd, const char *path, const struct timespec times[2], int flags)
{
	return (int) PASS_ON(path, CALL_LOOKS, REAL(utimensat)(fd, path, times, flags));
}

ssize_t
pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	return PASS_ON(path_of(fd), CALL_LOOKS, REAL(pread)(fd, buf, nbytes, offset));
}

ssize_t
write(int fd, const void *buf, size_t n)
{
	if (!begin_call(__func__, path_of(fd), CALL_WRITES, &n))
		return -1;
	return end_call(path_of(fd), REAL(write)(fd, buf, n));
}

ssize_t
copy_file_range(int infd, off64_t *pinoff, int outfd, off64_t *poutoff, size_t length,
				unsigned int flags)
{
	if (!begin_call(__func__, path_of(outfd), CALL_WRITES, &length))
		return -1;
	return end_call(path_of(outfd),
					REAL(copy_file_range)(infd, pinoff, outfd, poutoff, length, flags));
}

int
fsync(int fd)
{
	const char *path = path_of(fd);

	if (path == NULL)
		return 0;
	if (!BEGIN(path, CALL_TAKES_SPACE))
		return -1;

	struct stat status = status_of(fd);

	if (S_ISDIR(status.st_mode))
		record("sync_folder\t%s\n", path);
	else
		record("sync_file\t%lu\t%ld\n", status.st_ino, status.st_size);
	return (int) end_call(path, 0);
}

int
fdatasync(int fildes)
{
	return fsync(fildes);
}

/* It promises nothing. */
int
sync_file_range(int fd, off64_t offset, off64_t count, unsigned int flags)
{
	return 0;
}

int
syncfs(int fd)
{
	return 0;
}

int
mkdir(const char *path, mode_t mode)
{
	return BEGIN(path, CALL_TAKES_SPACE) ? end_change(__func__, path, "", REAL(mkdir)(path, mode))
										 : -1;
}

int
link(const char *from, const char *to)
{
	return BEGIN(from, CALL_TAKES_SPACE) ? end_change(__func__, from, to, REAL(link)(from, to))
										 : -1;
}

int
rename(const char *old, const char *new)
{
	return BEGIN(old, CALL_TAKES_SPACE) ? end_change(__func__, old, new, REAL(rename)(old, new))
										: -1;
}

int
unlink(const char *name)
{
	/* Without this, a sweep would cut the power again and again in the same state. */
	CallKind kind = is_on_disk(name) && access(name, F_OK) == 0 ? CALL_CHANGES : CALL_LOOKS;

	return BEGIN(name, kind) ? end_change("remove", name, "", REAL(unlink)(name)) : -1;
}

int
rmdir(const char *path)
{
	return BEGIN(path, CALL_CHANGES) ? end_change("remove", path, "", REAL(rmdir)(path)) : -1;
}
