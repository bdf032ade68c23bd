using System.Diagnostics;

namespace Compatibility;

public sealed class CeleryTests : Site
{
    // Debian's own, which sees the package python3-celery.
    private const string Python = "/usr/bin/python3";

    [Fact]
    public async Task Publishing_a_request_a_retry_and_the_error_queue()
    {
        Assert.SkipUnless(
            Directory.Exists("/usr/lib/python3/dist-packages/celery") || Environment.GetEnvironmentVariable("REQUIRE_CELERY") == "1",
            "There is no Celery. On Debian, 'apt install python3-celery' brings it.");
        using Process worker =
            Start("-m", "celery", "--app", "orders", "worker", "--concurrency", "1", "--prefetch-multiplier", "1", "--events");
        using Process caller = Start("orders.py");
        try
        {
            Task<string> workerErrors = worker.StandardError.ReadToEndAsync();
            string[] said = await Task.WhenAll(caller.StandardOutput.ReadToEndAsync(), caller.StandardError.ReadToEndAsync()).InTime();

            Assert.True(said[0] == "42\nattempt 2\npong\n", $"{said[0]}{said[1]}{(workerErrors.IsCompleted ? await workerErrors : "")}");
            Assert.Contains("\"bad\"", await TakeAsync("errors"));
        }
        finally
        {
            caller.Kill();
            worker.Kill(entireProcessTree: true);
        }
    }

    private Process Start(params string[] arguments) => Process.Start(new ProcessStartInfo(Python, arguments)
    {
        WorkingDirectory = AppContext.BaseDirectory,

        // Celery takes only a boolean in NO_COLOR, which xUnit may have set to other text.
        Environment = { ["BROKER"] = $"amqp://127.0.0.1:{Port}", ["PYTHONDONTWRITEBYTECODE"] = "1", ["NO_COLOR"] = "1" },
        RedirectStandardOutput = true,
        RedirectStandardError = true,
    });
}
