namespace HarakaMQ.Engine.Model.State;

/// <summary>What keeps messages on the disk, and is given a share of it: a queue, or the retained values.</summary>
internal interface IDiskUser
{
    string Name { get; }

    long Messages { get; }

    /// <inheritdoc cref="Backlog.Bytes"/>
    long Bytes { get; }
}
