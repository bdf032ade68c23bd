using HarakaMQ.Client;

namespace HarakaMQ.Load;

/// <summary>Publishes readings with rising numbers, by both styles of the API.</summary>
internal sealed class Publisher(IChannel channel, string name)
{
    private const int BurstMessages = 20;
    private const int MaxStreamMessages = 200_000;

    private static readonly TimeSpan BurstInterval = TimeSpan.FromMilliseconds(200);

    private Task _stream = Task.CompletedTask;
    private volatile bool _isStopping;

    /// <summary>The number of the next reading.</summary>
    public int Next { get; private set; }

    public async Task PublishAsync(int first, int count)
    {
        for (Next = first; Next < first + count; Next++)
        {
            var reading = new Reading(name, Next);
            if (reading.HasHeaders)
                await channel.BasicPublishAsync("amq.topic", reading.Topic, mandatory: false, reading.ToProperties(), reading.ToBody());
            else
                await channel.PublishAsync(reading.Topic, reading.ToBody());
        }
    }

    /// <summary>Publishes at most 100 readings a second until <see cref="StopAsync"/>.</summary>
    /// <remarks>It waits for each burst's confirms during the pause, so the load falls on a machine that cannot keep up.</remarks>
    public void StartStream() => _stream = Task.Run(async () =>
    {
        while (!_isStopping && Next < MaxStreamMessages)
        {
            await PublishAsync(Next, BurstMessages);
            await Task.WhenAll(channel.WaitForConfirmsAsync(), Task.Delay(BurstInterval));
        }
    });

    public Task StopAsync()
    {
        _isStopping = true;
        return _stream;
    }
}
