//! What earlier turns of a chat cost to compute, by the hash of what it was computed from.
//!
//! Each shard has two generations. A hit moves an entry to the young one, and when that fills its
//! half of the budget the old one is dropped, which approximates LRU with no list to maintain.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::Value;
use xxhash_rust::const_xxh3::const_custom_default_secret;
use xxhash_rust::xxh3::xxh3_128_with_secret;

use crate::Result;
use crate::groups::Stretch;

const SHARDS: usize = 8;
const ENTRY_OVERHEAD_BYTES: usize = 160;

#[derive(Clone)]
enum Item {
    Value(Value),
    Ids(Arc<[u32]>),
    Stretch(Arc<Stretch>),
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
    generation_bytes: AtomicUsize,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        let cache = Self { shards: Default::default(), generation_bytes: 0.into() };
        cache.resize(max_bytes);
        cache
    }

    pub fn resize(&self, max_bytes: usize) {
        let most = max_bytes / SHARDS / 2;
        self.generation_bytes.store(most, Relaxed);
        for index in 0..SHARDS {
            // Declared before the guard, so that they are freed after the lock is released.
            let mut dropped = Vec::new();
            let shard = &mut *self.shard(index as u128);
            let too_large =
                [&mut shard.young, &mut shard.old].into_iter().filter(|g| g.bytes > most);
            dropped.extend(too_large.map(mem::take));
        }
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
        let most = self.generation_bytes.load(Relaxed);
        if bytes > most {
            return;
        }
        // Declared before the guard, so that it is freed after the lock is released.
        let _dropped;
        let mut shard = self.shard(key);
        if shard.young.bytes + bytes > most {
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
    salt: [u8; 192],
}

impl Memo {
    pub fn new(cache: &Arc<Cache>) -> Self {
        Self {
            cache: cache.clone(),
            salt: const_custom_default_secret(RandomState::new().hash_one(())),
        }
    }

    pub fn key(&self, input: &[u8]) -> u128 {
        xxh3_128_with_secret(input, &self.salt)
    }

    pub fn stretch(&self, key: u128) -> Option<Arc<Stretch>> {
        if let Item::Stretch(found) = self.cache.find(key)? { Some(found) } else { None }
    }

    pub fn keep_stretch(&self, key: u128, stretch: Arc<Stretch>) {
        let state = stretch.state.iter().map(|value| 32 + value.as_str().map_or(0, str::len));
        let bytes = stretch.head.len() + size_of_val(&*stretch.ids) + stretch.tail.len();
        let bytes = bytes + state.sum::<usize>() + 2 * ENTRY_OVERHEAD_BYTES;
        self.cache.keep(key, Item::Stretch(stretch), bytes);
    }

    /// `compute` gives the value, and its size in bytes.
    pub fn value(
        &self,
        key: u128,
        compute: impl FnOnce() -> Result<(Value, usize)>,
    ) -> Result<Value> {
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
        let key = self.key(input);
        if let Some(Item::Ids(found)) = self.cache.find(key) {
            return Ok(found);
        }
        let ids = compute()?;
        self.cache.keep(key, Item::Ids(ids.clone()), size_of_val(&*ids) + ENTRY_OVERHEAD_BYTES);
        Ok(ids)
    }
}
