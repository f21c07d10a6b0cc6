#include "agent/outbox.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmocka.h>

#define SMALL_BYTES (512 << 10)
#define LIMIT_BYTES (4 << 20)
#define BLOCK_BYTES 65536
#define TABLE_OFFSET 32768

static char *path_in(void **state)
{
    return xasprintf("%s/outbox", (char *)*state);
}

static struct outbox *open_in(void **state, uint64_t limit_bytes)
{
    AUTO_FREE char *path = path_in(state);
    struct outbox *outbox = NULL;
    struct error err;
    assert_int_equal(outbox_open(path, limit_bytes, &outbox, &err), 0);
    return outbox;
}

static struct stat file_status(void **state)
{
    AUTO_FREE char *path = path_in(state);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file;
}

static size_t size_of(uint32_t number)
{
    return 1 + number * 7919 % 50000;
}

static int append(struct outbox *outbox, unsigned queue, uint32_t number, bool essential)
{
    static char bytes[50000];
    memset(bytes, (int)(number + queue) | 1, sizeof bytes);
    struct outbox_entry entry = { ENTRY_SEGMENT, number, size_of(number), "id" };
    struct error err;
    return outbox_append(outbox, queue, &entry, bytes, essential, &err);
}

/* Returns how many went in. */
static uint32_t fill(struct outbox *outbox, unsigned queue)
{
    uint32_t count = 0;
    while (append(outbox, queue, count, false) == 0)
        count++;
    return count;
}

/* Returns its number, once it is seen to be whole. */
static uint32_t take(struct outbox *outbox, unsigned queue)
{
    struct outbox_entry entry;
    AUTO_BUFFER struct buffer body = { 0 };
    struct error err;
    uint64_t end = 0;
    assert_int_equal(outbox_read(outbox, queue, &end, &entry, &body, &err), 0);
    assert_int_equal(body.size, size_of(entry.number));
    assert_int_equal(strspn(body.data, (char[]){ (char)((entry.number + queue) | 1), 0 }),
                     body.size);
    outbox_remove(outbox, queue, end);
    return entry.number;
}

static void reading_goes_ahead_and_skips_what_was_taken(void **state)
{
    struct outbox *outbox = open_in(state, SMALL_BYTES);
    for (uint32_t number = 0; number < 4; number++)
        assert_int_equal(append(outbox, 0, number, false), 0);
    uint64_t position = 0;
    struct outbox_entry entry;
    AUTO_BUFFER struct buffer body = { 0 };
    struct error err;
    assert_int_equal(outbox_read(outbox, 0, &position, &entry, &body, &err), 0);
    assert_int_equal(entry.number, 0);

    for (uint32_t number = 0; number < 3; number++)
        assert_int_equal(take(outbox, 0), number);
    assert_int_equal(outbox_read(outbox, 0, &position, &entry, &body, &err), 0);
    assert_int_equal(body.size, size_of(3));
    assert_int_equal(position, outbox_appended(outbox, 0));
    assert_int_equal(outbox_read(outbox, 0, &position, &entry, &body, &err), -1);
    assert_int_equal(err.kind, ERROR_EMPTY);
    outbox_free(outbox);
}

static void entries_survive_restarts_within_the_limit_and_the_last_always_fits(void **state)
{
    uint32_t appended = 0;
    uint32_t taken = 0;
    for (int round = 0; round < 60; round++) {
        struct outbox *outbox = open_in(state, SMALL_BYTES);
        while (append(outbox, 0, appended, false) == 0)
            appended++;
        assert_int_equal(append(outbox, 0, appended++, true), 0);
        for (int i = 0; i < 6 + round % 4; i++)
            assert_int_equal(take(outbox, 0), taken++);
        outbox_free(outbox);
    }
    assert_true(taken > 300);
    assert_true(file_status(state).st_size <= SMALL_BYTES);
}

static void a_stuck_queue_that_is_full_leaves_room_for_others_to_go_on_for_ever(void **state)
{
    struct outbox *outbox = open_in(state, LIMIT_BYTES);
    uint32_t stuck = fill(outbox, 0);
    assert_true(outbox_waiting_bytes(outbox, 0) > LIMIT_BYTES * 7 / 8 - BLOCK_BYTES);

    for (uint32_t number = 0; number < 500; number++) {
        assert_int_equal(append(outbox, 1, number, false), 0);
        assert_int_equal(take(outbox, 1), number);
    }

    fill(outbox, 1);
    assert_int_equal(append(outbox, 0, stuck, true), 0);
    assert_int_equal(append(outbox, 1, 1, true), 0);
    assert_true(file_status(state).st_size <= LIMIT_BYTES);
    for (uint32_t number = 0; number <= stuck; number++)
        assert_int_equal(take(outbox, 0), number);
    outbox_free(outbox);
}

static void delivered_entries_give_their_space_back(void **state)
{
    struct outbox *outbox = open_in(state, LIMIT_BYTES);
    for (uint32_t left = fill(outbox, 0); left; left--)
        take(outbox, 0);
    assert_true(file_status(state).st_blocks * 512 <= 5 * (off_t)BLOCK_BYTES);
    outbox_free(outbox);
}

static void a_large_outbox_has_larger_blocks(void **state)
{
    struct outbox *outbox = open_in(state, UINT64_C(3) << 30);
    for (uint32_t number = 0; number < 200; number++)
        assert_int_equal(append(outbox, number % 2, number, false), 0);
    for (uint32_t number = 0; number < 200; number++)
        assert_int_equal(take(outbox, number % 2), number);
    outbox_free(outbox);
}

static void a_new_order_gets_a_queue_that_no_other_uses(void **state)
{
    struct outbox *outbox = open_in(state, LIMIT_BYTES);
    outbox_memory(outbox)->recordings[EXECUTOR_ORDINARY] =
        (struct recording_state){ "a", .queue = 0 };
    for (unsigned queue = 1; queue < CAPTURE_QUEUES; queue++) {
        assert_int_equal(outbox_choose_queue(outbox), queue);
        assert_int_equal(append(outbox, queue, queue == 4 ? 0 : 1, false), 0);
    }
    assert_int_equal(outbox_choose_queue(outbox), 4);
    outbox_free(outbox);
}

static void writers_that_are_killed_leave_whole_entries_and_hold_no_room(void **state)
{
    struct outbox *outbox = open_in(state, LIMIT_BYTES);
    for (int round = 0; round < 20; round++) {
        pid_t writers[2];
        for (unsigned queue = 0; queue < 2; queue++) {
            writers[queue] = fork();
            for (uint32_t number = 0; writers[queue] == 0;)
                number += append(outbox, queue, number, false) == 0;
        }
        uint32_t next[2] = { 0 };
        for (unsigned queue = 0; next[0] + next[1] < 50; queue ^= 1)
            if (outbox_waiting_bytes(outbox, queue))
                assert_int_equal(take(outbox, queue), next[queue]++);
        for (unsigned queue = 0; queue < 2; queue++) {
            kill(writers[queue], SIGKILL);
            waitpid(writers[queue], NULL, 0);
            while (outbox_waiting_bytes(outbox, queue))
                assert_int_equal(take(outbox, queue), next[queue]++);
        }
    }
    fill(outbox, 0);
    assert_true(outbox_waiting_bytes(outbox, 0) > LIMIT_BYTES * 7 / 8 - 2 * BLOCK_BYTES);
    outbox_free(outbox);
}

static void assert_damage_is_reported_and_outlived(struct outbox *outbox)
{
    struct outbox_entry entry;
    AUTO_BUFFER struct buffer body = { 0 };
    struct error err;
    assert_int_equal(outbox_read(outbox, 0, &(uint64_t){ 0 }, &entry, &body, &err), -1);
    assert_int_not_equal(err.kind, ERROR_EMPTY);
    outbox_remove(outbox, 0, outbox_appended(outbox, 0));
    assert_int_equal(append(outbox, 0, 2, false), 0);
    assert_int_equal(take(outbox, 0), 2);
}

static void a_damaged_file_is_reported_and_used_again(void **state)
{
    struct outbox *outbox = open_in(state, SMALL_BYTES);
    AUTO_FREE char *path = path_in(state);
    assert_int_equal(append(outbox, 0, 1, false), 0);
    assert_int_equal(truncate(path, BLOCK_BYTES + 4), 0);
    assert_damage_is_reported_and_outlived(outbox);

    assert_int_equal(append(outbox, 0, 1, false), 0);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    char noise[256];
    memset(noise, 0x5a, sizeof noise);
    assert_int_equal(pwrite(fd, noise, sizeof noise, TABLE_OFFSET), sizeof noise);
    assert_damage_is_reported_and_outlived(outbox);
    outbox_free(outbox);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(entries_survive_restarts_within_the_limit_and_the_last_always_fits),
        IN_SCRATCH(reading_goes_ahead_and_skips_what_was_taken),
        IN_SCRATCH(a_stuck_queue_that_is_full_leaves_room_for_others_to_go_on_for_ever),
        IN_SCRATCH(delivered_entries_give_their_space_back),
        IN_SCRATCH(a_large_outbox_has_larger_blocks),
        IN_SCRATCH(a_new_order_gets_a_queue_that_no_other_uses),
        IN_SCRATCH(writers_that_are_killed_leave_whole_entries_and_hold_no_room),
        IN_SCRATCH(a_damaged_file_is_reported_and_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
