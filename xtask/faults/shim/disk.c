// A disk that fails on request, for LD_PRELOAD. It acts on the store's two files alone.
//
// FAULTS_DISK names a folder. A file in it called "full", "failing", "stalled" or "lying" turns that fault on. Each
// write since a file's last sync is noted there too, with the bytes that it replaced, so a power cut can be played.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static char *in_folder(char *path, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s", getenv("FAULTS_DISK"), name);
    return path;
}

static int is_on(const char *fault) {
    char path[PATH_MAX];
    return access(in_folder(path, fault), F_OK) == 0;
}

// Opens the notes on a file of the store; -1 for any other file.
static int notes_on(int file) {
    char link[32], target[PATH_MAX] = {0}, path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *name = readlink(link, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    if (!name || (strcmp(name, "/store.db") && strcmp(name, "/store.db-wal"))) return -1;
    return open(in_folder(path, name + 1), O_WRONLY | O_CREAT | O_APPEND, 0600);
}

ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset) {
    int notes = notes_on(file);
    if (notes >= 0 && is_on("full")) {
        close(notes);
        errno = ENOSPC;
        return -1;
    }
    if (notes >= 0) {
        uint64_t head[2] = {offset, length};
        void *old = calloc(1, length);
        struct iovec note[3] = {{head, sizeof head}, {old, length}, {(void *)bytes, length}};
        if (pread(file, old, length, offset) < 0 || writev(notes, note, 3) < 0) abort();
        free(old);
        close(notes);
    }
    return syscall(SYS_pwrite64, file, bytes, length, offset);
}

ssize_t pwrite(int file, const void *bytes, size_t length, off_t offset) {
    return pwrite64(file, bytes, length, offset);
}

// The real disk is never synced: only the notes decide what a power cut takes.
int fsync(int file) {
    int notes = notes_on(file);
    if (notes < 0) return 0;
    usleep(500);
    while (is_on("stalled")) usleep(2000);
    int fails = is_on("failing");
    if (!fails && !is_on("lying") && ftruncate(notes, 0)) abort();
    close(notes);
    if (fails) errno = EIO;
    return -fails;
}

int fdatasync(int file) { return fsync(file); }
