using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Storage;

public sealed class FileTests
{
    [Fact]
    public void The_checksum_is_CRC_32C()
    {
        Assert.Equal(0xE3069283, Crc32C.Of("123456789"u8));
        Assert.Equal(0xE3069283, Crc32C.Of("456789"u8, Crc32C.Of("123"u8)));
    }

    [Fact]
    public void The_checksum_of_a_block_is_that_of_its_bytes_one_by_one()
    {
        byte[] data = new byte[3000];
        new Random(1).NextBytes(data);
        uint expected = 7;
        for (int length = 1; length <= data.Length; length++)
        {
            expected = Crc32C.Of(data.AsSpan(length - 1, 1), expected);
            Assert.Equal(expected, Crc32C.Of(data.AsSpan(0, length), previous: 7));
        }
    }

    [Fact]
    public void A_mark_never_falls_behind_its_last_sync()
    {
        for (int seed = 0; seed < 300; seed++)
        {
            var disk = new Disk(new SeededRandom(seed));
            var mark = new WatermarkFile(disk, "mark");
            disk.SyncDirectory("");
            for (int position = 1; position <= 5; position++)
            {
                mark.Write(new Watermark(position));
                mark.Freeze();
                mark.Sync();
            }

            mark.Write(new Watermark(6));
            mark.Freeze();
            mark.Write(new Watermark(7));
            mark.Write(new Watermark(8));
            disk.CutPower();

            Assert.InRange(new WatermarkFile(disk, "mark").Value.Position, 5, 8);
        }
    }

    [Fact]
    public void A_sync_that_the_kernel_refuses_is_an_error()
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "It relies on Linux refusing to sync /dev/null.");
        using IFile file = PhysicalFileSystem.Instance.Open("/dev/null");

        Assert.Contains("Could not sync '/dev/null'", Assert.Throws<IOException>(file.Sync).Message);
    }

    [Fact]
    public void A_folder_has_one_owner_at_a_time()
    {
        using var folder = new TempFolder();
        using (IDisposable first = PhysicalFileSystem.Instance.TryLock(folder.Root))
        {
            Assert.NotNull(first);
            Assert.Null(PhysicalFileSystem.Instance.TryLock(folder.Root));
        }

        using IDisposable second = PhysicalFileSystem.Instance.TryLock(folder.Root);
        Assert.NotNull(second);
    }
}
