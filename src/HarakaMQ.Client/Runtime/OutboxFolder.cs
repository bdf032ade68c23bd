using System.Globalization;
using System.Reflection;
using System.Security.Cryptography;
using System.Text;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Runtime;

/// <summary>Chooses, locks and opens the folder of a connection's outbox.</summary>
internal sealed class OutboxFolder : IDisposable
{
    private const int MaxSlots = 1024;
    private const string SlotPrefix = "slot-";

    private const string Remedy = "Give a folder that this user can write with --data or DataDirectory, or set InMemoryOutbox.";

    // Lets a later run tell that a slot has nothing to send without opening it.
    private const string DrainedMarker = "drained";

    private readonly IDisposable _lock;
    private readonly bool _isSlot;

    private OutboxFolder(IFileSystem files, string path, IDisposable folderLock, string? clientId, bool isSlot)
    {
        Path = path;
        _lock = folderLock;
        _isSlot = isSlot;
        FolderFormat.Adopt(files, path, Outbox.Contents);
        if (isSlot && File.Exists(MarkerIn(path)))
        {
            files.Delete(MarkerIn(path));
            files.SyncDirectory(path);
        }

        Outbox = new Outbox(files, path, clientId, SystemServices.NextRandom);
    }

    public string Path { get; }

    public Outbox Outbox { get; }

    /// <exception cref="OutboxException">The folder is locked, unwritable or damaged.</exception>
    public static OutboxFolder Open(ConnectionSettings settings)
    {
        if (settings.InMemoryOutbox)
            return TryOpen(new MemoryFileSystem(), "memory", settings.ClientId, isSlot: false)!;

        if (settings.DataDirectory is null && settings.ClientId is null)
        {
            string home = DefaultHome(settings);
            IEnumerable<string> all = Enumerable.Range(0, MaxSlots)
                .Select(slot => System.IO.Path.Combine(home, SlotPrefix + slot.ToString(CultureInfo.InvariantCulture)));

            // A slot with something left comes first, so that one run after another keeps the order.
            return UndrainedSlots(home).Concat(all)
                .Select(slot => TryOpenSlot(settings.Disk, slot))
                .FirstOrDefault(folder => folder is not null)
                ?? throw new OutboxException(
                    $"All {MaxSlots} outbox folders in '{home}' are in use. Share one connection, or set DataDirectory.");
        }

        string path = System.IO.Path.GetFullPath(
            settings.DataDirectory ?? System.IO.Path.Combine(DefaultHome(settings), "id-" + FolderName(settings.ClientId!)));
        return TryOpen(settings.Disk, path, settings.ClientId, isSlot: false) ?? throw new OutboxException(
            $"The data folder '{path}' is locked: another process or connection is using it. Stop that one, or use another id and folder.");
    }

    /// <summary>Null if another copy of the program has the slot.</summary>
    public static OutboxFolder? TryOpenSlot(IFileSystem files, string path) => TryOpen(files, path, clientId: null, isSlot: true);

    /// <summary>The other slots, in which copies of the program that have ended may have left something.</summary>
    public string[] OtherUndrainedSlots() =>
        _isSlot ? [.. UndrainedSlots(System.IO.Path.GetDirectoryName(Path)!).Where(slot => slot != Path)] : [];

    /// <summary>Syncs the outbox before closing. No disk job may be under way.</summary>
    public void PrepareToClose()
    {
        Outbox.PrepareToClose(DeviceClock.Now);
        if (_isSlot && Outbox.IsEmpty)
            File.Create(MarkerIn(Path)).Dispose();
    }

    public void Dispose()
    {
        Outbox.Dispose();
        _lock.Dispose();
    }

    private static IEnumerable<string> UndrainedSlots(string home) => Directory.Exists(home)
        ? Directory.GetDirectories(home, SlotPrefix + "*").Where(slot => !File.Exists(MarkerIn(slot))).Order(StringComparer.Ordinal)
        : [];

    private static string MarkerIn(string slot) => System.IO.Path.Combine(slot, DrainedMarker);

    private static OutboxFolder? TryOpen(IFileSystem files, string path, string? clientId, bool isSlot)
    {
        IDisposable? folderLock = null;
        try
        {
            files.CreateDirectory(path);
            folderLock = files.TryLock(path);
            return folderLock is null ? null : new OutboxFolder(files, path, folderLock, clientId, isSlot);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            folderLock?.Dispose();
            string remedy = folderLock is null ? $" {Remedy}" : "";
            throw new OutboxException(
                error is StorageDamagedException ? error.Message : $"Cannot use the data folder '{path}': {error.Message}{remedy}", error);
        }
    }

    private static string DefaultHome(ConnectionSettings settings)
    {
        string root = Environment.GetFolderPath(
            Environment.SpecialFolder.LocalApplicationData, Environment.SpecialFolderOption.DoNotVerify);
        if (root == "")
            throw new OutboxException($"This user has no home folder for the outbox. {Remedy}");

        string app = Assembly.GetEntryAssembly()?.GetName().Name ?? AppDomain.CurrentDomain.FriendlyName;
        string broker = string.Join(
            ',', settings.Brokers.Select(address => address.ToString().ToLowerInvariant()).Order(StringComparer.Ordinal));

        // What one key has saved must not be sent under another, which might not be allowed to.
        return System.IO.Path.Combine(
            root, "HarakaMQ", FolderName(app), FolderName(settings.Key is { } key ? $"{key.Name}@{broker}" : broker));
    }

    // A name never becomes a path as it is. The hash keeps apart names that differ only in what was replaced, or in case.
    private static string FolderName(string name) =>
        string.Concat(name.Take(40).Select(letter => char.IsAsciiLetterOrDigit(letter) ? letter : '-'))
        + "-" + Convert.ToHexStringLower(SHA256.HashData(Encoding.UTF8.GetBytes(name)), 0, 6);
}
