//! What earlier turns of a chat cost to compute, by the hash of what it was computed from.
//!
//! Each shard has two generations. A hit moves an entry to the young one, and when that fills its
//! half of the budget the old one is dropped, which approximates LRU with no list to maintain.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::Value;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::Result;

const SHARDS: usize = 8;
const ENTRY_OVERHEAD_BYTES: usize = 160;

#[derive(Clone)]
enum Item {
    Value(Value),
    Ids(Arc<[u32]>),
}

/// A key is a salted hash already. Its low bits choose the shard.
#[derive(Default)]
struct HighBits(u64);

impl Hasher for HighBits {
    fn write(&mut self, _: &[u8]) {
        unreachable!("every key is a u128");
    }

    fn write_u128(&mut self, key: u128) {
        self.0 = (key >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
struct Generation {
    items: HashMap<u128, (Item, usize), BuildHasherDefault<HighBits>>,
    bytes: usize,
}

#[derive(Default)]
struct Shard {
    young: Generation,
    old: Generation,
}

pub struct Cache {
    shards: [Mutex<Shard>; SHARDS],
    generation_bytes: usize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        Self { shards: Default::default(), generation_bytes: max_bytes / SHARDS / 2 }
    }

    pub fn bytes(&self) -> usize {
        let held = |shard: MutexGuard<Shard>| shard.young.bytes + shard.old.bytes;
        (0..SHARDS).map(|index| held(self.shard(index as u128))).sum()
    }

    fn shard(&self, key: u128) -> MutexGuard<'_, Shard> {
        self.shards[key as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, key: u128) -> Option<Item> {
        let mut shard = self.shard(key);
        if let Some((item, _)) = shard.young.items.get(&key) {
            return Some(item.clone());
        }
        let (item, bytes) = shard.old.items.remove(&key)?;
        shard.old.bytes -= bytes;
        drop(shard);
        self.keep(key, item.clone(), bytes);
        Some(item)
    }

    fn keep(&self, key: u128, item: Item, bytes: usize) {
        if bytes > self.generation_bytes {
            return;
        }
        // Declared before the guard, so that it is freed after the lock is released.
        let _dropped;
        let mut shard = self.shard(key);
        if shard.young.bytes + bytes > self.generation_bytes {
            let young = mem::take(&mut shard.young);
            _dropped = mem::replace(&mut shard.old, young);
        }
        if shard.young.items.insert(key, (item, bytes)).is_none() {
            shard.young.bytes += bytes;
        }
    }
}

/// One function's part of the cache. No two share an entry, so no model sees another's tokens.
pub struct Memo {
    cache: Arc<Cache>,
    salt: u64,
}

impl Memo {
    pub fn new(cache: &Arc<Cache>) -> Self {
        Self { cache: cache.clone(), salt: RandomState::new().hash_one(()) }
    }

    /// `compute` gives the value for `input`, and its size in bytes.
    pub fn value(
        &self,
        input: &[u8],
        compute: impl FnOnce() -> Result<(Value, usize)>,
    ) -> Result<Value> {
        let key = xxh3_128_with_seed(input, self.salt);
        if let Some(Item::Value(found)) = self.cache.find(key) {
            return Ok(found);
        }
        let (value, bytes) = compute()?;
        self.cache.keep(key, Item::Value(value.clone()), bytes + ENTRY_OVERHEAD_BYTES);
        Ok(value)
    }

    pub fn ids(
        &self,
        input: &[u8],
        compute: impl FnOnce() -> Result<Arc<[u32]>>,
    ) -> Result<Arc<[u32]>> {
        let key = xxh3_128_with_seed(input, self.salt);
        if let Some(Item::Ids(found)) = self.cache.find(key) {
            return Ok(found);
        }
        let ids = compute()?;
        self.cache.keep(key, Item::Ids(ids.clone()), size_of_val(&*ids) + ENTRY_OVERHEAD_BYTES);
        Ok(ids)
    }
}
