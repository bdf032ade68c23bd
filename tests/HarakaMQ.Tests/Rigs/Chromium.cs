using System.Diagnostics;
using System.Net.WebSockets;
using System.Text.Json;

namespace HarakaMQ.Tests.Rigs;

/// <summary>One tab of a headless Chromium, driven through its DevTools protocol. Disposing it ends the browser.</summary>
internal sealed class Chromium : IDisposable
{
    private readonly TempFolder _profile = new();
    private readonly ClientWebSocket _socket = new() { Options = { Proxy = null } };
    private readonly Process _process;
    private string _session;
    private int _calls;

    private Chromium(string program)
    {
        string[] arguments =
        [
            "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
            "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--remote-debugging-port=0",
            $"--user-data-dir={_profile.Root}",
            .. Environment.IsPrivilegedProcess ? ["--no-sandbox"] : Array.Empty<string>(), "about:blank",
        ];
        _process = Process.Start(new ProcessStartInfo(program, arguments) { RedirectStandardError = true });
    }

    /// <summary>The page's uncaught exceptions, and what its content security policy blocked.</summary>
    public List<string> Complaints { get; } = [];

    /// <summary>Skips the test where there is no Chromium, unless REQUIRE_CHROMIUM is 1.</summary>
    public static string Find() =>
        Programs.Find("REQUIRE_CHROMIUM", "chromium", "chromium", "chromium-browser", "google-chrome", "chrome.exe");

    public static async Task<Chromium> OpenAsync(string program, Uri page)
    {
        var browser = new Chromium(program);
        try
        {
            await browser.AttachAsync(page).InTime();
            return browser;
        }
        catch
        {
            browser.Dispose();
            throw;
        }
    }

    public async Task<JsonElement> RunAsync(string script) =>
        (await CallAsync("Runtime.evaluate", new { expression = script, returnByValue = true }).InTime())
        .GetProperty("result").TryGetProperty("value", out JsonElement value) ? value : default;

    /// <summary>Waits until an element is visible and has this text.</summary>
    public Task UntilShownAsync(string selector, string text) => Eventually.Until(
        async () => await RunAsync($"(it => it?.checkVisibility() && it.innerText)({Query(selector)})")
            is { ValueKind: JsonValueKind.String } shown && shown.GetString().Contains(text),
        $"{selector} showed '{text}'");

    public Task UntilAsync(string condition) =>
        Eventually.Until(async () => (await RunAsync(condition)).ValueKind == JsonValueKind.True, condition);

    public Task ResizeAsync(int width, int height) =>
        CallAsync("Emulation.setDeviceMetricsOverride", new { width, height, deviceScaleFactor = 1, mobile = false }).InTime();

    public async Task ReloadAsync()
    {
        await RunAsync("window.isOld = true, location.reload()");
        await UntilAsync("window.isOld === undefined && document.readyState === 'complete'");
    }

    public Task ClickAsync(string selector) => RunAsync($"{Query(selector)}.click()");

    public async Task TypeAsync(string selector, string text)
    {
        await RunAsync($"{Query(selector)}.focus(), {Query(selector)}.select()");
        await CallAsync("Input.insertText", new { text }).InTime();
    }

    public void Dispose()
    {
        _socket.Dispose();
        _process.Kill(entireProcessTree: true);
        _process.WaitForExit();
        _process.Dispose();
        try
        {
            _profile.Dispose();
        }
        catch (IOException)
        {
            // A helper process may write to the profile as it dies.
        }
    }

    private static string Query(string selector) => $"document.querySelector({JsonSerializer.Serialize(selector)})";

    private async Task AttachAsync(Uri page)
    {
        string said = "";
        while (!said.Contains("ws://"))
            said += await _process.StandardError.ReadLineAsync() ?? throw new InvalidOperationException($"Chromium ended: {said}");
        _ = _process.StandardError.BaseStream.CopyToAsync(Stream.Null);
        await _socket.ConnectAsync(new Uri(said[said.IndexOf("ws://", StringComparison.Ordinal)..]), default);

        JsonElement targetId = (await CallAsync("Target.createTarget", new { url = "about:blank" })).GetProperty("targetId");
        _session = (await CallAsync("Target.attachToTarget", new { targetId, flatten = true })).GetProperty("sessionId").GetString();
        await CallAsync("Runtime.enable", new { });
        await CallAsync("Log.enable", new { });
        await CallAsync("Page.navigate", new { url = page });
    }

    private async Task<JsonElement> CallAsync(string method, object parameters)
    {
        var call = new Dictionary<string, object> { ["id"] = ++_calls, ["method"] = method, ["params"] = parameters };
        if (_session is not null)
            call["sessionId"] = _session;
        await _socket.SendAsync(JsonSerializer.SerializeToUtf8Bytes(call), WebSocketMessageType.Text, endOfMessage: true, default);
        while (true)
        {
            using Stream stream = WebSocketStream.CreateReadableMessageStream(_socket);
            JsonElement message = await JsonSerializer.DeserializeAsync<JsonElement>(stream);

            // A call fails while the tab is between two documents, which to a caller that waits is only "not yet".
            if (message.TryGetProperty("id", out _))
                return message.TryGetProperty("result", out JsonElement result) ? result : JsonElement.Parse("""{ "result": {} }""");
            if (message.GetRawText() is var text && (text.Contains("Runtime.exceptionThrown") || text.Contains("\"source\":\"security\"")))
                Complaints.Add(text);
        }
    }
}
