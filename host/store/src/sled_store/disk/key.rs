//! The store's layout.

/// The first byte of every key. Numbers follow it, and last the number of the value's chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Table {
    /// The current fence.
    Fence = b'F',
    /// How far the ids had come when history was last trimmed.
    Marks = b'M',
    /// It is there from the start of a restore to its end.
    Restoring = b'R',
    /// Where the part of the redo log starts that sled does not have. Only sled has this key.
    Settled = b'S',
    /// Block number: the events that came in together.
    Events = b'a',
    /// First event id: the rulings on neighbours in a block.
    Rulings = b'b',
    /// Last event id: the header of an index run.
    IndexRuns = b'c',
    /// Run, hash, event id: a sorted page of event identities.
    Identities = b'd',
    /// Run, hash, event id: a sorted page of job names.
    Jobs = b'e',
    /// Serial number: the engine's changes in one commit.
    Journal = b'f',
    /// Block number: the notifications that were decided together.
    Messages = b'g',
    /// Block number: those of its deliveries that are in this state, with their attempts.
    Pending = b'h',
    Sent = b'i',
    Failed = b'j',
    /// Event id, serial number: what a later commit decided about it.
    Sequels = b'k',
    /// Shelf, folder, item: a note.
    Notes = b'l',
    /// State, hash of a channel, block number: the block has such a delivery.
    Channels = b'm',
    /// Last event id: the identities of events that were trimmed before their run was sealed.
    Remnants = b'n',

    /// Another table's key: small chunks up to that one, with their keys.
    Bundles = b'y',
    /// A snapshot's number, and another table's key: the chunk that was there when the snapshot was taken.
    Preserved = b'z',
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key(pub(super) Vec<u8>);

impl Table {
    pub fn key<const N: usize>(self, numbers: [u64; N]) -> Key {
        let mut bytes = Vec::with_capacity(1 + 8 * N);
        bytes.push(self as u8);
        bytes.extend(numbers.into_iter().flat_map(u64::to_be_bytes));
        Key(bytes)
    }
}

impl Key {
    pub fn is_in(&self, table: Table) -> bool {
        self.0[0] == table as u8
    }

    /// The key that follows this one.
    pub fn next(&self) -> Self {
        let (head, last) = self.0.split_last_chunk().unwrap_or((&[], &[0; 8]));
        Self([head, &(u64::from_be_bytes(*last) + 1).to_be_bytes()].concat())
    }

    /// The number that follows the table's byte.
    pub fn number(&self) -> u64 {
        number(&self.0)
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.0[1..].as_chunks().0.iter().copied().map(u64::from_be_bytes)
    }

    /// The last number, if `other` differs in no other.
    pub fn item_beside(&self, other: &Self) -> Option<u64> {
        let (head, last) = self.0.split_last_chunk()?;
        other.0.starts_with(head).then_some(u64::from_be_bytes(*last))
    }

    pub(super) fn chunk(&self, number: u16) -> Vec<u8> {
        [&self.0[..], &number.to_be_bytes()].concat()
    }

    pub(super) fn of_chunk(chunk: &[u8]) -> Self {
        Self(chunk[..chunk.len() - size_of::<u16>()].to_vec())
    }
}

pub(super) fn number(key: &[u8]) -> u64 {
    key[1..].first_chunk().copied().map_or(0, u64::from_be_bytes)
}
