// Stands between a program and the system's functions that allocate, lock or
// start a thread, and names on stderr each that is called while it counts.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static _Thread_local int isCounting;

void startCounting(void) { isCounting = 1; }
void stopCounting(void) { isCounting = 0; }

// None of the functions has more than six arguments, or any that is a float.
typedef long Function(long, long, long, long, long, long);

#define COUNT(name)                                                            \
  long counted_##name(long, long, long, long, long, long) __asm__(#name);      \
  long counted_##name(long a, long b, long c, long d, long e, long f) {        \
    static Function *original;                                                 \
    if (!original)                                                             \
      original = (Function *)dlsym(RTLD_NEXT, #name);                          \
    if (isCounting && write(2, #name "\n", strlen(#name) + 1) < 0)             \
      _exit(1);                                                                \
    return original(a, b, c, d, e, f);                                         \
  }

COUNT(malloc)
COUNT(calloc)
COUNT(realloc)
COUNT(aligned_alloc)
COUNT(posix_memalign)
COUNT(free)
COUNT(mmap)
COUNT(munmap)
COUNT(pthread_create)
COUNT(pthread_mutex_lock)
COUNT(pthread_mutex_trylock)
COUNT(pthread_rwlock_rdlock)
COUNT(pthread_rwlock_wrlock)
COUNT(pthread_once)
COUNT(syscall)
COUNT(__cxa_guard_acquire)
