using HarakaMQ.Client;

namespace HarakaMQ.Tests.Mqtt;

public sealed class BrowserTests
{
    [Fact]
    public async Task The_sample_page_logs_in_and_shows_live_readings_as_text()
    {
        const string Markup = "<img src=x onerror=alert(1)>";
        string program = Chromium.Find();
        string library = Environment.GetEnvironmentVariable("MQTT_JS");
        Assert.SkipWhen(library is null, "Set MQTT_JS to the path of MQTT.js's mqtt.min.js.");
        using var folder = new TempFolder();
        File.Copy(library, folder["mqtt.min.js"]);
        foreach (string name in new[] { "index.html", "readings.js" })
            File.Copy(Path.Combine(AppContext.BaseDirectory, "LiveReadings", name), folder[name]);
        await using MqttRig rig = await MqttRig.StartAsync(settings => settings.SecretFile = Keys.WriteSecret(folder));
        using var adding = new Haraka(
            folder, ["user", "add", "wall", "--subscribe", "sensors/#", "--broker", $"{rig.Broker.EndPoint}", "--key", Keys.Admin]);
        Assert.True(await adding.ExitAsync() == 0, adding.Errors);
        (_, IChannel sensor) = await rig.Native.ConnectAsync("sensor", factory => factory.AccessKey = Keys.Admin);
        await sensor.PublishAsync("sensors.hall", "19.5", new PublishOptions { Retain = true });

        using Chromium browser =
            await Chromium.OpenAsync(program, new Uri($"{new Uri(folder["index.html"])}?port={rig.Broker.WebSocketEndPoint.Port}"));
        await browser.UntilShownAsync("#state", "needs a login");
        await browser.TypeAsync("[name=user]", "wall");
        await browser.TypeAsync("[name=password]", adding.Output.Single());
        await browser.ClickAsync("button");
        await browser.UntilShownAsync("#readings", "sensors/hall\t19.5");
        await sensor.ConfirmAsync("sensors.hall", "20", Markup);
        await browser.UntilShownAsync("#readings", $"sensors/hall\t{Markup}");

        Assert.Empty(browser.Complaints);
    }
}
