// Runs the signature "step" on each block of the input, on a new thread as an
// audio callback would be. It writes each call's status and output.
// Usage: steps THREADS

#include "model.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// counters.c defines these, where it is linked.
__attribute__((weak)) void startCounting(void);
__attribute__((weak)) void stopCounting(void);

static void *stream(void *handle) {
  static float x[INPUTS], y[OUTPUTS];
  while (fread(x, sizeof x, 1, stdin) == 1) {
    if (startCounting)
      startCounting();
    float status = (float)model_step(handle, x, y);
    if (stopCounting)
      stopCounting();
    fwrite(&status, sizeof status, 1, stdout);
    fwrite(y, sizeof y, 1, stdout);
  }
  return NULL;
}

// A plug-in's host has made many keys before it loads the plug-in, and glibc
// allocates for all but the first 32.
__attribute__((constructor(101))) static void makeKeys(void) {
  for (int made = 0; made < 40; ++made) {
    pthread_key_t key;
    pthread_key_create(&key, NULL);
  }
}

int main(int argc, char **argv) {
  model *handle = model_create();
  if (!handle) {
    fputs(model_error(NULL), stderr);
    return 3;
  }
  pthread_t thread;
  if (model_set_threads(handle, atoi(argv[argc - 1])) != 0 ||
      pthread_create(&thread, NULL, stream, handle) != 0)
    return 1;
  pthread_join(thread, NULL);
  model_destroy(handle);
  return 0;
}
