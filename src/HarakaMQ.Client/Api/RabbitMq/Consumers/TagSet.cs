namespace HarakaMQ.Client.Api.RabbitMq.Consumers;

/// <summary>A consumer's tags. One consumer object may serve several channels at once.</summary>
internal sealed class TagSet
{
    private readonly HashSet<string> _tags = [];

    public string[] ToArray()
    {
        lock (_tags)
            return [.. _tags];
    }

    public void Add(string tag)
    {
        lock (_tags)
            _tags.Add(tag);
    }

    public void Remove(string[] tags)
    {
        lock (_tags)
            _tags.ExceptWith(tags);
    }
}
