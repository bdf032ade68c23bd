using HarakaMQ.Client;

namespace HarakaMQ.Tests.Monitoring;

public sealed class PageTests
{
    private const string Markup = "<img src=x onerror=alert(1)>";

    // One walk through the page, because a browser takes seconds to start.
    [Fact]
    public async Task An_operator_finds_a_message_in_a_browser_and_sees_what_clients_chose_as_text()
    {
        string program = Chromium.Find();
        await using var rig = new EmbeddedRig();
        await rig.StartBrokerAsync(settings => (settings.Http, settings.SecretFile) = ("127.0.0.1:0", Keys.WriteSecret(rig.Folder)));
        using Chromium browser = await Chromium.OpenAsync(program, rig.Web.Root);
        await browser.UntilShownAsync("#queues", "No queues yet");
        await browser.UntilShownAsync("#health", "Healthy");

        await rig.SubscribeAndLeaveAsync("away", Keys.Admin, [$"{Markup}.*", .. Enumerable.Range(10, 11).Select(number => $"t.{number}")]);
        (_, IChannel writer) = await rig.ConnectAsync("writer", factory => factory.AccessKey = Keys.Admin);
        await writer.PublishAsync($"{Markup}.temp", $"{Markup}\u202e");
        await writer.PublishAsync($"stray{Markup}", "");
        await writer.WaitForConfirmsAsync().InTime();
        await browser.UntilShownAsync("#strays", $"stray{Markup}");
        await browser.UntilShownAsync("#clients", "admin/writer");
        await browser.UntilShownAsync("#rates", "Published");

        await browser.UntilShownAsync("#queues .pager", "1–10 of 12");
        await browser.ClickAsync("#queues .pager button:last-child");
        await browser.UntilShownAsync("#queues .pager", "11–12 of 12");

        await browser.TypeAsync("#queue-search", $"{Markup}.temp");
        await browser.UntilShownAsync("#queues tbody tr", "gets this topic");
        await browser.ClickAsync("#queues tbody button");
        await browser.UntilShownAsync("#peek", "Bodies need a key");
        await browser.ClickAsync("#peek-close");

        await browser.ClickAsync("#key-button");
        await browser.TypeAsync("#login-key", Keys.Admin);
        await browser.ClickAsync("#login button");
        await browser.ClickAsync("#queues tbody button");
        await browser.UntilShownAsync("#peek pre", $"{Markup}\\u202e");
        Assert.Equal(0, (await browser.RunAsync("document.querySelectorAll('main img, dialog img').length")).GetInt32());

        await rig.StopBrokerAsync();
        await browser.UntilShownAsync("#health", "No answer");
        Assert.Empty(browser.Complaints);
    }
}
