#include "store/keys.h"

#include "base/file.h"
#include "base/text.h"

#define MAX_KEY_BYTES (1 << 20)
#define MAX_READS 5

static json_t *read_files(const char *folder, const char *const *names)
{
    json_t *keys = json_object();
    for (; folder && *names; names++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, *names);
        AUTO_BUFFER struct buffer text = { 0 };
        if (file_read(path, MAX_KEY_BYTES, &text, &(struct error){ 0 }) == 0)
            json_object_set_new(keys, *names, json_string_nocheck(buffer_text(&text)));
    }
    return keys;
}

static bool is_overridden(const json_t *mount, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach(json_at(mount, "overridden"), index, entry)
        if (text_equal(json_string_value(entry), name))
            return true;
    return false;
}

json_t *keys_read(const json_t *mount, const char *const *names)
{
    const char *folder = json_text_at(mount, "folder");
    json_t *keys = read_files(folder, names);
    /* The kubelet swaps all files at once, but may do so between two of our reads. */
    for (int reads = 1; reads < MAX_READS; reads++) {
        json_auto_t *before = TAKE_VALUE(keys, read_files(folder, names));
        if (json_equal(before, keys))
            break;
    }
    bool has_files = json_object_size(keys) > 0;
    for (; *names; names++)
        if (getenv(*names) && (!has_files || is_overridden(mount, *names)))
            json_object_set_new(keys, *names, json_string_nocheck(getenv(*names)));
    return keys;
}
