using HarakaMQ.Client;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Tests.Formats.Staging;

namespace HarakaMQ.Tests.Formats.Contents;

/// <summary>What the samples of every version hold: queues, a binding, a subscription and messages in every state.</summary>
internal static class Basics
{
    public static readonly string[] Displayed = ["retained", "expiring", "after the checkpoint"];

    private const int Jobs = 12;

    /// <summary>Returns the sensor, which has yet to publish the last of <see cref="Displayed"/>.</summary>
    public static Device Make(Stage stage)
    {
        (Device worker, Device sensor) = (stage.Start("worker"), stage.Start("sensor"));
        stage.Leave("display", Stage.Subscribe("sensors.#"));
        stage.Declare(
            worker,
            new DeclareExchange("orders", ExchangeKind.Topic, Durable: true, AutoDelete: false, Passive: false),
            Stage.Queue("dead"),
            new DeclareQueue("jobs", new QueueSettings(true, false, false) { DeadLetterExchange = "", DeadLetterRoutingKey = "dead" }),
            new Bind("jobs", "orders", "order.*"));

        Stage.Publish(sensor, new Envelope("sensors.kitchen", Retain: true), "retained");
        Stage.Publish(sensor, new Envelope("sensors.door", ExpiresAfterMs: 3_600_000), "expiring");
        for (int job = 0; job < Jobs; job++)
        {
            // What no queue takes leaves the segments mostly dead, so that they are compacted.
            var properties = new BasicProperties { ContentType = "text/plain", Headers = new Dictionary<string, object> { ["job"] = job } };
            Stage.Publish(sensor, new Envelope("order.new", "orders", Properties: PropertiesCodec.Write(properties)), $"job {job}");
            stage.Send(new Envelope("noise"), new string('x', 1500));
            stage.Confirm(sensor);
        }

        // The first job is acknowledged, the second is rejected, and the third stays unacknowledged.
        PrefetchBuffer inbox = stage.Read(worker, Stage.Consume("jobs") with { MaxMessages = 1 });
        stage.SettleNext(worker, inbox, Disposition.Acknowledge);
        stage.SettleNext(worker, inbox, Disposition.Reject);
        stage.Ask(new Revocation("stolen", IsUndo: false, DeletesQueues: true));
        return sensor;
    }

    public static void Check(Stage stage)
    {
        Device newcomer = stage.Start("newcomer");
        Stage.Publish(newcomer, new Envelope("order.late", "orders"), "through the old binding");

        Delivered[] jobs = stage.Drain(stage.Start("worker"), Stage.Consume("jobs"));
        Assert.Equal([.. Enumerable.Range(2, Jobs - 2).Select(job => $"job {job}"), "through the old binding"], Stage.Bodies(jobs));
        Assert.Equal(["job 2"], Stage.Bodies(jobs.Where(job => job.Redelivered)));
        BasicProperties properties = PropertiesCodec.Read(jobs[1].Metadata.Properties, null, out _);
        Assert.Equal(("text/plain", 3), (properties.ContentType, properties.Headers["job"]));

        Delivered dead = Assert.Single(stage.Drain(newcomer, Stage.Consume("dead")));
        Assert.Equal(["job 1"], Stage.Bodies([dead]));
        Assert.True(DeadLetterHistory.Read(dead.History).First is { Queue: "jobs", Reason: Death.Rejected, Exchange: "orders" });

        Assert.Equal(Displayed, ReadDisplay(stage));
        Assert.True(Assert.Single(stage.Drain(newcomer, Stage.Subscribe("sensors.*"))).Retained);
    }

    public static string[] ReadDisplay(Stage stage) => stage.Drain("display", Stage.Subscribe("sensors.#"));
}
