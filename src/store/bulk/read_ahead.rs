//! Reads a SQLite file in blocks of many pages, for the length of one query.
//!
//! The pages are [tiny](crate::store::sqlite::PADDING), so one face's features lie in five, and SQLite would make
//! a system call for each.
//!
//! A block cannot go stale. While a transaction has its view, others change only those pages of the file that
//! it would read from the log instead. A write by the connection itself forgets all blocks.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libsqlite3_sys as ffi;

/// Copying this much takes about as long as the system call does.
const BLOCK_BYTES: usize = 16 << 10;
/// Enough for a query that walks through a few tables and indexes side by side.
const KEPT_BLOCKS: usize = 8;

/// Stands between a connection and its database file until it is dropped.
pub(super) struct ReadAhead {
    file: *mut ffi::sqlite3_file,
    state: *mut State,
}

/// The file's table of methods points here. Its first field is such a table.
#[repr(C)]
struct State {
    methods: ffi::sqlite3_io_methods,
    original: *const ffi::sqlite3_io_methods,
    /// The latest to be used comes first.
    blocks: Vec<Block>,
}

struct Block {
    /// Where in the file it starts.
    offset: i64,
    bytes: Vec<u8>,
}

impl ReadAhead {
    /// # Safety
    /// For as long as the result lives, `db` must be open, in one transaction, and used by no other thread.
    pub unsafe fn start(db: *mut ffi::sqlite3) -> Option<Self> {
        let mut file = null_mut::<ffi::sqlite3_file>();
        // SAFETY: this request writes one pointer, to a file that lives as long as the connection. A file's
        // methods live at least as long.
        unsafe {
            let request = ffi::SQLITE_FCNTL_FILE_POINTER;
            ffi::sqlite3_file_control(db, c"main".as_ptr(), request, (&raw mut file).cast());
            let original = file.as_ref()?.pMethods;
            let methods =
                ffi::sqlite3_io_methods { xRead: Some(read), xWrite: Some(write), ..*original.as_ref()? };
            let state = Box::into_raw(Box::new(State { methods, original, blocks: Vec::new() }));
            (*file).pMethods = state.cast();
            Some(Self { file, state })
        }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        // SAFETY: the file is still open, and nothing points to the state once its methods are put back.
        unsafe { (*self.file).pMethods = Box::from_raw(self.state).original };
    }
}

/// The file's own methods, and the blocks that are kept.
///
/// # Safety
/// A [`ReadAhead`] must stand before `file`, and the result must not outlast the call from SQLite.
unsafe fn state_of<'a>(file: *mut ffi::sqlite3_file) -> (&'a ffi::sqlite3_io_methods, &'a mut Vec<Block>) {
    // SAFETY: `start` made the methods point to a whole `State`.
    unsafe {
        let state = (*file).pMethods.cast::<State>().cast_mut();
        (&*(*state).original, &mut (*state).blocks)
    }
}

unsafe extern "C" fn read(
    file: *mut ffi::sqlite3_file,
    out: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: only a `ReadAhead` installs this function.
    let (original, blocks) = unsafe { state_of(file) };
    let Some(read_file) = original.xRead else { return ffi::SQLITE_IOERR_READ };
    let within = offset as usize % BLOCK_BYTES;
    let block = block_at(blocks, offset - within as i64, |block| {
        // SAFETY: a block has this many bytes.
        let code =
            unsafe { read_file(file, block.bytes.as_mut_ptr().cast(), BLOCK_BYTES as c_int, block.offset) };
        code == ffi::SQLITE_OK
    });
    // SAFETY: SQLite gives `out` room for `length` bytes.
    unsafe {
        match block.and_then(|block| block.bytes.get(within..within + length as usize)) {
            Some(bytes) => out.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            // The file ends within the block, or the disk has a fault that SQLite should meet for itself.
            None => return read_file(file, out, length, offset),
        }
    }
    ffi::SQLITE_OK
}

unsafe extern "C" fn write(
    file: *mut ffi::sqlite3_file,
    bytes: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: only a `ReadAhead` installs this function, and the arguments are passed on as they came.
    unsafe {
        let (original, blocks) = state_of(file);
        blocks.clear();
        original.xWrite.map_or(ffi::SQLITE_IOERR_WRITE, |write_file| write_file(file, bytes, length, offset))
    }
}

/// The block that starts at `offset`. If it is not kept, `fill` reads it and says whether it is whole.
fn block_at(blocks: &mut Vec<Block>, offset: i64, fill: impl FnOnce(&mut Block) -> bool) -> Option<&Block> {
    match blocks.iter().position(|block| block.offset == offset) {
        Some(place) => blocks[..=place].rotate_right(1),
        None => {
            let oldest = if blocks.len() == KEPT_BLOCKS { blocks.pop() } else { None };
            let mut block =
                Block { offset, bytes: oldest.map_or_else(|| vec![0; BLOCK_BYTES], |old| old.bytes) };
            if !fill(&mut block) {
                return None;
            }
            blocks.insert(0, block);
        }
    }
    blocks.first()
}
