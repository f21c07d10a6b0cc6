/* The input is a file of another tool's, of whatever kind it looks. */
#include "../report_check.h"
#include "../target.h"
#include "formats/convert.h"

static void seed(struct inputs *seeds)
{
    /* Two sample types, a sample with a label, two locations, a function and the strings. */
    static const char pprof[] =
        "\x0a\x04\x08\x01\x10\x02\x0a\x04\x08\x03\x10\x04"
        "\x12\x0e\x0a\x02\x01\x02\x12\x02\x01\x64\x1a\x04\x08\x07\x10\x05"
        "\x22\x08\x08\x01\x22\x04\x08\x01\x10\x07\x22\x04\x08\x02\x18\x40"
        "\x2a\x06\x08\x01\x10\x05\x20\x06"
        "\x32\x00\x32\x07samples\x32\x05\x63ount\x32\x03\x63pu\x32\x0bnanoseconds"
        "\x32\x04step\x32\x04t.py\x32\x06thread";
    inputs_add(seeds, pprof, sizeof pprof - 1);
    inputs_add_text(seeds, "main;step (train.py:12);libz.so+0x40 7\r\n\nread_[k] 2\n");
    inputs_add_text(seeds,
                    "{\"profiles\":[{\"name\":\"a\",\"unit\":\"seconds\",\"samples\":[[0,1],[]],"
                    "\"weights\":[0.01,1e-2]},{\"events\":[{\"type\":\"O\",\"at\":0,\"frame\":0},"
                    "{\"type\":\"C\",\"at\":2.5,\"frame\":0}],\"unit\":\"milliseconds\"}],"
                    "\"shared\":{\"frames\":[{\"name\":\"f\",\"file\":\"t.py\",\"line\":3},{"
                    "\"name\":\"g\"}]}}");
    inputs_add_text(
        seeds,
        "{\"deviceProperties\":[{\"id\":0,\"name\":\"A100\"}],\"distributedInfo\":{\"rank\":1},"
        "\"traceEvents\":[{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"aten::mm\",\"pid\":5,\"tid\":"
        "5,"
        "\"ts\":10.5,\"dur\":900,\"args\":{\"Input Dims\":[[2,3],[]]}},"
        "{\"ph\":\"X\",\"cat\":\"python_function\",\"name\":\"t.py(3): "
        "f\",\"tid\":5,\"ts\":1,\"dur\":999},"
        "{\"ph\":\"X\",\"cat\":\"cuda_runtime\",\"name\":\"cudaLaunchKernel\",\"pid\":5,\"tid\":5,"
        "\"ts\":800,\"dur\":5,\"args\":{\"correlation\":1}},"
        "{\"ph\":\"X\",\"cat\":\"kernel\",\"name\":\"void a::nccl<1>(int)\",\"ts\":810,\"dur\":50,"
        "\"args\":{\"correlation\":1,\"device\":0,\"stream\":7,\"Collective name\":\"allreduce\","
        "\"In msg nelems\":8,\"dtype\":\"Float\",\"Group size\":2}},"
        "{\"ph\":\"X\",\"cat\":\"gpu_memcpy\",\"name\":\"Memcpy HtoD\",\"ts\":870,\"dur\":1,"
        "\"args\":{\"bytes\":4}},{\"ph\":\"M\",\"name\":\"thread_name\",\"tid\":5,\"args\":{"
        "\"name\":\"t\"}}],"
        "\"baseTimeNanoseconds\":1700000000000000000}");
}

static bool run(const struct buffer *input)
{
    AUTO_FREE char *path = xstrdup(sandbox_write("foreign", input->data, input->size));
    AUTO_FREE char *folder = xasprintf("%s/imported", sandbox_folder());
    const struct converter *converter = formats_converter_for(path);
    struct error err = { 0 };
    if (converter == converter_for(path))
        return false;
    if (converter->convert(&(struct convert_request){ path, folder }, &err) < 0) {
        REQUIRE(*err.message);
        return false;
    }
    json_decref(report_check(folder));
    return true;
}

const struct target formats_target = {
    "formats",
    "formats/",
    8192,
    seed,
    run,
    "1e308 -1 99999999999999999999 bytes none user_annotation",
    .is_slow = true,
};
