/* hog FIRST_MIB FINAL_MIB MIB_PER_SECOND: holds the first amount and computes. On SIGUSR1 it grows
 * to the second at that rate, or as fast as it can with 0. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)

static volatile sig_atomic_t was_told;

static void note_signal(int number)
{
    if (number == SIGTERM)
        _exit(0);
    was_told = 1;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void compute(void)
{
    for (volatile int i = 0; i < 2000000; i++)
        continue;
    usleep(10000);
}

static void grow(volatile char *memory, long from, long to, double rate)
{
    double began = now();
    for (long held = from; held < to; held++) {
        while (rate > 0 && now() < began + (double)(held - from) / rate)
            usleep(100);
        for (long offset = 0; offset < MIB; offset += 4096)
            memory[held * MIB + offset] = 1;
    }
    printf("holds %ld MiB, at %.0f MiB/s\n", to, (double)(to - from) / (now() - began));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long first = strtol(argv[1], NULL, 10);
    long final = strtol(argv[2], NULL, 10);
    signal(SIGUSR1, note_signal);
    signal(SIGTERM, note_signal);
    char *memory = mmap(NULL, (size_t)(final * MIB), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    grow(memory, 0, first, 0);
    while (!was_told)
        compute();
    grow(memory, first, final, strtod(argv[3], NULL));
    for (;;)
        compute();
}
